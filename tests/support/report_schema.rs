//! Holding a JSON report against the published schema.

use serde_json::Value;

/// The published schema lets readers meet new fields. Here every field must be in it.
fn close(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        if keywords.contains_key("properties") {
            keywords.insert("additionalProperties".into(), false.into());
        }
        keywords.values_mut().for_each(close);
    }
}

/// What is wrong with a report, if anything is.
pub fn misfit(report: &Value) -> Option<String> {
    let mut schema: Value = serde_json::from_str(include_str!("../../docs/report.schema.json")).unwrap();
    close(&mut schema);
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("report.json", schema).unwrap();
    let index = compiler.compile("report.json", &mut schemas).unwrap();
    schemas.validate(report, index).err().map(|error| format!("{error:#}"))
}
