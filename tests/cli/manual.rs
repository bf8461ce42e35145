//! Help, completions and man pages.

use crate::support::*;

fn commands(sandbox: &Sandbox, parent: &str) -> Vec<String> {
    let help = sandbox.run(&format!("{parent} --help")).ok().says("Example").stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let below =
        names.filter(|name| *name != "help").flat_map(|name| commands(sandbox, &format!("{parent} {name}")));
    below.chain([parent.to_owned()]).collect()
}

#[test]
fn every_command_has_an_example_and_a_man_page() {
    let sandbox = Sandbox::new();
    let commands = commands(&sandbox, "");
    assert!(commands.contains(&" migrations test".to_owned()));
    sandbox.run("man --out-dir man").ok();
    for command in commands {
        assert!(
            sandbox.read(&format!("man/tfstate-fix{}.1", command.replace(' ', "-"))).contains("Example"),
            "{command}"
        );
    }
    sandbox.run("man").ok().says(".TH tfstate-fix 1");
}

#[test]
fn bash_completes_flags() {
    let script = "set +eu; source <(tfstate-fix completions bash)
        COMP_WORDS=(tfstate-fix apply --auto); COMP_CWORD=2
        $(complete -p tfstate-fix | sed 's/.*-F \\([^ ]*\\).*/\\1/') tfstate-fix --auto apply; echo \"${COMPREPLY[@]}\"";
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.shell(script).ok().stdout, "--auto-approve\n");
    for shell in ["zsh", "fish", "powershell"] {
        sandbox.run(&format!("completions {shell}")).ok().says("include-suspected");
    }
}
