//! `migrations search`

use crate::support::*;

/// The ids that a pasted text finds, the best first.
fn found(text: &str) -> Vec<String> {
    let hits = Sandbox::new().pipe("migrations search - --format json", text.as_bytes()).ok().json();
    hits["migrations"].as_array().unwrap().iter().map(|hit| hit["id"].as_str().unwrap().into()).collect()
}

const FRAMED: &str = "\u{1b}[31m╷\u{1b}[0m\r
\u{1b}[31m│\u{1b}[0m \u{1b}[1mError: Unable to Upgrade Resource State\u{1b}[0m\r
│ \r
│   with helm_release.app,\r
│   on main.tf line 1, in resource \"helm_release\" \"app\":\r
│ \r
│ This resource was implemented with an UpgradeState() method, however Terraform was expecting an\r
│ implementation for version 0\r
│ upgrade. password=hunter2\r
╵";

#[test]
fn an_error_is_found_with_its_frame_colours_and_line_breaks_and_is_not_repeated() {
    assert_eq!(found(FRAMED)[0], "helm-schema-zero");
    let ran = Sandbox::new().pipe("migrations search -", FRAMED.as_bytes()).ok().never_says("hunter2");
    ran.says("tfstate-fix migrations show helm-schema-zero");
}

#[test]
fn the_type_decides_among_faults_that_share_an_error() {
    let newer = |address: &str| {
        found(&format!(
            "Error: Resource instance managed by newer provider version\n\nThe current state of {address} was created by a newer provider version than is currently selected."
        ))
    };
    assert_eq!(newer("aws_db_instance.main")[..2], ["aws-db-instance-rollback", "newer-schema-version"]);
    assert_eq!(newer("module.a.helm_release.app")[..1], ["helm-rollback"]);
    assert_eq!(newer("random_string.s")[..1], ["newer-schema-version"]);
}

#[test]
fn an_old_type_a_new_type_and_a_few_words_are_found() {
    for (text, id) in [
        ("aws_s3_bucket_object", "aws-same-object-types"),
        ("azurerm_mssql_server", "azurerm-sql-to-mssql"),
        ("Cognito generate_secret", "aws-cognito-generate-secret"),
    ] {
        assert_eq!(found(text)[0], id);
    }
}

#[test]
fn no_match_and_no_text_are_explained() {
    Sandbox::new().run("migrations search xyzzy").ok().says("No migration matches");
    Sandbox::new().pipe("migrations search -", b"\n").fails("2>&1");
}

#[test]
fn a_teams_own_errors_are_searched() {
    let sandbox = Sandbox::new();
    sandbox.migration("own", "errors = [\"tier … is retired\"]\nedit {\nat = tier\nset = \"b\"\n}");
    sandbox.run("migrations --migrations fixes search Error: tier gold is retired").ok().says("show own");
}

const PROGRESS: &str = "data.aws_db_instance.old: Reading...
data.aws_db_instance.old: Read complete after 1s [id=old]
\u{1b}[1mmodule.a[\"x y\"].helm_release.app: Refreshing state... [id=app]\u{1b}[0m
aws_s3_bucket_object.file: Still creating... [10s elapsed]
";

#[test]
fn a_type_counts_only_in_the_error_and_not_in_what_terraform_printed_before() {
    let planned = "  # aws_db_instance.main will be updated in-place\n";
    let unrelated =
        "│ Error: No value for required variable\n│ The root module input variable \"zone\" is not set.";
    assert_eq!(found(&format!("{PROGRESS}{planned}{unrelated}\n{PROGRESS}")), [""; 0]);
    let newer =
        "Error: Resource instance managed by newer provider version\n\nThe current state of random_string.s";
    assert_eq!(found(&format!("{PROGRESS}{planned}{newer}")), found(newer));
    // Without an error, the planned changes are the symptom.
    let replaced = "  # aws_cognito_user_pool_client.app must be replaced";
    assert!(found(replaced).contains(&"aws-cognito-generate-secret".into()));
    assert_eq!(found(&format!("{PROGRESS}{replaced}")), found(replaced));
}

#[test]
fn the_checks_of_the_storage_are_found_and_shown() {
    let unreadable = "Error: Error acquiring the state lock\n\nError message: 2 problems:\n\n\
        - Unsupported state file format: The state file could not be parsed as JSON:\nsyntax error at byte offset 17.";
    assert_eq!(found(unreadable)[..2], ["damaged-state", "merge-conflict"]);
    for (text, id) in [
        ("Error: error loading state: state data in S3 does not have the expected content.", "wrong-digest"),
        ("Error: Failed to persist state to backend", "errored-state"),
        ("Error saving state: error uploading state: 409 Conflict", "wrong-lineage"),
        ("conflict markers", "merge-conflict"),
    ] {
        assert_eq!(found(&format!("{PROGRESS}{text}"))[0], id);
        Sandbox::new().run(&format!("migrations show {id}")).ok().says(id).says("tfstate-fix doctor");
    }
}
