//! Terraform and this program see the same in a state whose field names are in capitals.

use crate::support::*;
use crate::tools::TERRAFORM;

#[test]
fn a_resource_with_names_in_capitals_survives_an_undo() {
    let sandbox = TERRAFORM
        .create("resource \"terraform_data\" \"r\" {\ncount = 2\n}\nresource \"terraform_data\" \"s\" {}\n");
    let capitalized = ["resources", "instances", "index_key", "attributes", "name"]
        .iter()
        .fold(sandbox.read(STATE), |text, name| {
            text.replacen(&format!("\"{name}\":"), &format!("\"{}\":", name.to_uppercase()), 1)
        });
    sandbox.write(STATE, capitalized);
    let listed = TERRAFORM.run(&sandbox, "state list").ok().says("terraform_data.r[0]").stdout;
    assert_eq!(sandbox.run("list").ok().stdout, listed);
    for command in
        ["rm terraform_data.s", "taint terraform_data.r[0]", "undo 1", "untaint terraform_data.r[0]"]
    {
        sandbox.run(&format!("{command} -y")).ok();
    }
    TERRAFORM.run(&sandbox, "plan -detailed-exitcode").ok();
}
