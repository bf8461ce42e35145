//! What `doctor` reads from a plan, without running anything.

mod causes;
mod halving;
mod logged;
mod losses;
mod nearest;
mod other_ids;
mod upstream;

pub use causes::from_their_roots;
pub use halving::culprit;
pub use logged::{destroyed_by, existing_id, removal, value_for_null};
pub use losses::{CommandLine, Explained, LossExplainer, Remedy};
pub use nearest::{NearMatch, near_matches};
pub use other_ids::{in_other_cases, rearranged};
pub use upstream::UpstreamOutputs;
