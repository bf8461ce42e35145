use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::hcl::Source;

/// The settings that a file with this text gives to one folder of a small repository.
fn settings(text: &str, folder: &str) -> Result<(DirectorySettings, tempfile::TempDir)> {
    let root = tempfile::tempdir()?;
    for folder in ["envs/app/part", "envs/db", "other"] {
        fs::create_dir_all(root.path().join(folder))?;
    }
    let source = Source::new("s.hcl", text);
    let blocks =
        DirectoryBlock::all_in(&Fields::of_file(&source, &source.parse()?), &real_path(root.path())?)?;
    Ok((Directories::new(move |_| Ok(blocks.clone())).of(&root.path().join(folder))?, root))
}

fn words(text: &str, folder: &str, environment: Option<&str>, workspace: &str) -> Result<Vec<String>> {
    let (settings, _root) = settings(text, folder)?;
    settings.environments()?;
    Ok(settings.plan_args(environment, workspace)?.into_iter().filter_map(|argument| argument.word).collect())
}

#[test]
fn the_arguments_of_each_block_come_in_order_and_those_of_the_environment_last() {
    let text = r#"
        directory "./envs/app/" {
          environment "prod" { plan_args = ["-var-file=${environment}.tfvars"] }
          environment "test" { plan_args = ["-var=other=1"] }
        }
        directory "envs/*" { plan_args = ["-var=at=${directory}/${workspace}"] }
        directory "*" { plan_args = workspace == "default" ? [] : ["-compact-warnings"] }
    "#;
    assert_eq!(
        words(text, "envs/app", Some("prod"), "blue").unwrap(),
        ["-var=at=envs/app/blue", "-compact-warnings", "-var-file=prod.tfvars"]
    );
    assert_eq!(words(text, "envs/app/part", None, "default").unwrap(), ["-var=at=envs/app/part/default"]);
    assert_eq!(words(text, ".", None, "blue").unwrap(), ["-compact-warnings"]);
    assert!(words(text, "..", None, "blue").unwrap().is_empty());
}

#[test]
fn what_cannot_be_honoured_is_refused_with_its_place_and_without_a_value() {
    for (block, expected) in [
        (r#""env/*" {}"#, r#"s.hcl:1:1: "env/*" matches no directory"#),
        (r#""/other" {}"#, "a path from the directory of this file"),
        (r#""other" { plan_arg = [] }"#, "did you mean plan_args?"),
        (r#""other" { plan_args = "-var=a=hunter2" }"#, "must be a list of strings"),
        (r#""other" { plan_args = ["-var", "a=hunter2"] }"#, "one flag with its value"),
        (r#""other" { plan_args = ["hunter2"] }"#, "one flag with its value"),
        (r#""other" { plan_args = ["--"] }"#, "one flag with its value"),
        (r#""other" { plan_args = ["--state=hunter2"] }"#, "cannot have -state"),
        (r#""other" { plan_args = ["-out=hunter2"] }"#, "cannot have -out"),
        ("\"other\" {\nenvironment \"a.b\" {}\n}", "only letters, digits"),
        (
            "\"other\" {\nenvironment \"a\" {}\nenvironment \"a\" {}\n}",
            "the environment a already, from s.hcl:2:1",
        ),
        ("\"other\" {\nenvironment \"a\" { backend_config = [\"hunter2\"] }\n}", "or a file that exists"),
        ("\"other\" {\nenvironment \"a\" { backend_config = [\"k=${workspace}\"] }\n}", "workspace"),
    ] {
        let error =
            format!("{:#}", words(&format!("directory {block}\n"), "other", None, "default").unwrap_err());
        assert!(error.contains(expected) && !error.contains("hunter2"), "{block}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(27), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn the_name_of_a_workspace_stays_text_within_one_argument(workspace in r#"[a-z "'$%{}=\\-]{1,12}( -destroy)?"#) {
        let text = r#"directory "other" { plan_args = ["-var=name=${workspace}"] }"#;
        prop_assert_eq!(words(text, "other", None, &workspace).unwrap(), [format!("-var=name={workspace}")]);
    }
}
