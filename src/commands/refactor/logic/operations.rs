//! The commands that work on whole instances.

use crate::model::{Operation, OperationKind};

pub const MV: Operation = Operation::new("mv", OperationKind::Edit);
pub const RM: Operation = Operation::new("rm", OperationKind::Edit);
pub const TAINT: Operation = Operation::new("taint", OperationKind::Edit);
pub const UNTAINT: Operation = Operation::new("untaint", OperationKind::Edit);
pub const REPLACE_PROVIDER: Operation = Operation::new("replace-provider", OperationKind::Edit);
pub const REIMPORT: Operation = Operation::new("reimport", OperationKind::Edit).running_terraform();
pub const RUN: Operation = Operation::new("run", OperationKind::Edit).running_terraform();
pub const IMPORT: Operation = Operation::new("import", OperationKind::Edit).running_terraform();
