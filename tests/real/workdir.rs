//! An initialised working directory in which each run of Terraform by `tfstate-fix` is counted.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;

use crate::servers::Daemon;
use crate::support::*;
use crate::tools::{TERRAFORM, TERRAFORM_0_13, Tool};

pub const RANDOM: &str = "random-3.9.0";
pub const APPLY: &str = "apply -auto-approve";
pub const BACKUP: &str = "terraform.tfstate.backup";
pub const LOG: &str = "terraform.log";
pub const FIX: &str = "doctor --fix --include-suspected -y";

pub struct Workdir {
    pub sandbox: Sandbox,
    pub tool: Tool,
    /// For the cache, the temporary folders and the log of runs.
    pub outside: Sandbox,
}

impl Workdir {
    /// A sandbox with no files, to fill and to initialise with `Tool::init_in`.
    pub fn empty(tool: Tool) -> Self {
        let (mut sandbox, outside) = (Sandbox::new(), Sandbox::new());
        let name = tool.path().file_name().unwrap().to_str().unwrap().to_owned();
        let log = outside.path("runs");
        outside.write("tmp/.keep", "");
        outside.write("bin/.keep", "");
        outside.script(
            &format!("bin/{name}"),
            &format!("echo \"$1\" >> {log:?}; exec {:?} \"$@\"", tool.path()),
        );
        let own = std::path::Path::new(BINARY).parent().unwrap().display();
        sandbox.set("PATH", format!("{}:{own}:/usr/bin:/bin", outside.path("bin").display()));
        sandbox.set("XDG_CACHE_HOME", outside.path("cache").display());
        sandbox.set("TMPDIR", outside.path("tmp").display());
        Workdir { sandbox, tool, outside }
    }

    /// `providers` are split at spaces, as in `random-3.9.0 tls-4.3.0`.
    pub fn new(tool: Tool, providers: &str, configuration: &str) -> Self {
        let workdir = Workdir::empty(tool);
        workdir.sandbox.write("main.tf", configuration);
        workdir.use_provider(providers);
        workdir
    }

    pub fn applied(tool: Tool, providers: &str, configuration: &str) -> Self {
        let workdir = Workdir::new(tool, providers, configuration);
        workdir.terraform("apply -auto-approve").ok();
        workdir
    }

    /// A case of `testdata/diagnosis`, with the packages that its README names. One that has no state is applied.
    pub fn of_case(name: &str) -> Self {
        let file = |file: &str| fixture(&format!("diagnosis/{name}/{file}"));
        let (folder, readme) = (repository(&format!("testdata/diagnosis/{name}")), file("README"));
        let workdir =
            Workdir::empty(if readme.contains("terraform=0.13.7") { TERRAFORM_0_13 } else { TERRAFORM });
        for entry in std::fs::read_dir(&folder).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if name.ends_with(".tf") || name.ends_with(".tfvars") {
                workdir.sandbox.write(&name, file(&name));
            }
        }
        let packages = readme.split("terraform-provider-").skip(1);
        let packages = packages.map(|rest| rest.split([' ', ',']).next().unwrap().replace('=', "-"));
        workdir.use_provider(&Vec::from_iter(packages).join(" "));
        if folder.join("broken.tfstate").exists() {
            workdir.sandbox.write(STATE, file("broken.tfstate"));
        } else {
            workdir.terraform("apply -auto-approve").ok();
        }
        workdir
    }

    /// The case of a database that aws 5 wrote, and a server that has the database.
    pub fn of_database() -> (Self, Daemon) {
        let (workdir, rds) = (Workdir::of_case("rds-rollback"), Daemon::rds());
        let configuration = workdir.sandbox.read("main.tf").replace(":5000", &format!(":{}", rds.port));
        workdir.sandbox.write("main.tf", configuration);
        (workdir, rds)
    }

    /// A folder of `testdata/upgrades`, with its `old.tf` if it has one, and without its `new.tf`.
    pub fn of_upgrade(folder: &str, provider: &str) -> Self {
        let workdir = Workdir::new(TERRAFORM, provider, "");
        let files = repository(&format!("testdata/upgrades/{folder}/."));
        Ran::of(workdir.sandbox.program("cp").arg("-R").arg(files).arg(".")).ok();
        _ = std::fs::remove_file(workdir.sandbox.path("new.tf"));
        workdir.use_provider(provider);
        workdir
    }

    /// The configuration of a case of `testdata/reported`, not yet initialised.
    pub fn of_report(tool: Tool, case: &str) -> Self {
        Workdir::of_folder(tool, &format!("reported/{case}"))
    }

    /// A folder of `testdata` without its states, not yet initialised.
    pub fn of_folder(tool: Tool, folder: &str) -> Self {
        let workdir = Workdir::empty(tool);
        let files = repository(&format!("testdata/{folder}/."));
        Ran::of(workdir.sandbox.program("cp").arg("-R").arg(files).arg(".")).ok();
        workdir.sandbox.shell("rm -f ./*.tfstate").ok();
        workdir
    }

    /// Changes to other versions of the providers, which are split at spaces.
    pub fn use_provider(&self, providers: &str) {
        _ = std::fs::remove_file(self.sandbox.path(".terraform.lock.hcl"));
        self.tool.init(&self.sandbox, &Vec::from_iter(providers.split_whitespace())).ok();
    }

    /// Puts the `new.tf` of a folder of `testdata/upgrades` in the place of `old.tf`.
    pub fn use_new_types(&self, folder: &str) {
        std::fs::remove_file(self.sandbox.path("old.tf")).unwrap();
        self.sandbox.write("new.tf", fixture(&format!("upgrades/{folder}/new.tf")));
    }

    /// Patches with `apply` and these flags, and gives `ID VERDICT` for each finding, sorted.
    #[track_caller]
    pub fn patch(&self, flags: &str) -> Vec<String> {
        let mut found =
            self.run(&format!("apply -y --format json {flags}")).ok().never_says("FAKE").findings();
        found.sort();
        found
    }

    pub fn terraform(&self, arguments: &str) -> Ran {
        self.tool.run(&self.sandbox, arguments)
    }

    #[track_caller]
    pub fn plans_no_change(&self) {
        self.terraform("plan -detailed-exitcode").ok();
    }

    /// Runs `tfstate-fix`, which must leave no temporary file.
    pub fn run(&self, arguments: &str) -> Ran {
        self.outside.write("runs", "");
        let before = self.outside.files("tmp");
        let ran = self.sandbox.run(arguments);
        assert_eq!(self.outside.files("tmp"), before);
        ran
    }

    /// The same, for a run that must change no file.
    #[track_caller]
    pub fn look(&self, arguments: &str) -> Ran {
        let before = self.sandbox.contents();
        let ran = self.run(arguments);
        assert!(self.sandbox.contents() == before, "{}", ran.all());
        ran
    }

    /// How often the last run started Terraform with this command.
    pub fn runs_of(&self, verb: &str) -> usize {
        self.outside.read("runs").lines().filter(|line| *line == verb).count()
    }

    /// Runs the first printed command that starts with these words, and agrees to it.
    pub fn run_printed(&self, ran: &Ran, start: &str) -> Ran {
        let command = ran.stdout.lines().map(str::trim).find(|line| line.starts_with(start));
        self.sandbox.shell(&format!("{} -y", command.unwrap_or_else(|| panic!("no {start}:\n{}", ran.all()))))
    }

    /// Runs `doctor`, which must write nothing and name the finding, and then the repair that it prints.
    #[track_caller]
    pub fn repair(&self, flags: &str, finding: &str) -> Ran {
        let ran = self.look(&format!("doctor {flags}")).says(finding);
        self.run_printed(&ran, "tfstate-fix doctor --fix").ok();
        ran
    }

    /// Runs Terraform, and keeps what it prints in [`LOG`].
    pub fn logged(&self, arguments: &str) -> Ran {
        let ran = self.terraform(arguments);
        self.sandbox.write(LOG, ran.all());
        ran
    }

    /// `doctor` must say of [`LOG`] that no edit helps, and offer none.
    #[track_caller]
    pub fn acquits_the_state(&self) {
        let ran =
            self.look(&format!("doctor --log {LOG}")).never_says("tfstate-fix rm").never_says("doctor --fix");
        assert!(unwrapped(&ran.all()).to_lowercase().contains("not the cause"), "{}", ran.all());
    }

    /// The id at each address, from any backend.
    pub fn ids(&self) -> BTreeMap<String, String> {
        let id = |(address, object): (String, &Value)| {
            (address, object["attributes"]["id"].as_str().unwrap_or_default().into())
        };
        states::objects(&self.terraform("state pull").ok().json()).into_iter().map(id).collect()
    }

    /// Deletes the local state and Terraform's copy of it.
    pub fn lose_state(&self) {
        self.sandbox.shell(&format!("rm -f {STATE} {BACKUP}")).ok();
    }

    /// Starts Terraform, and kills it and its providers once it has printed this text. It gives all that was printed.
    pub fn kill_after(&self, mut terraform: Command, text: &str) -> String {
        let log = std::fs::File::create(self.outside.path("printed")).unwrap();
        let mut child =
            terraform.stderr(log.try_clone().unwrap()).stdout(log).process_group(0).spawn().unwrap();
        let printed =
            || String::from_utf8_lossy(&std::fs::read(self.outside.path("printed")).unwrap()).into_owned();
        wait_until(text, || {
            assert!(child.try_wait().unwrap().is_none(), "{}", printed());
            std::thread::sleep(std::time::Duration::from_millis(50));
            printed().contains(text)
        });
        killpg(Pid::from_raw(child.id().try_into().unwrap()), Signal::SIGKILL).unwrap();
        child.wait().unwrap();
        printed()
    }

    /// Replaces a text that `main.tf` must have.
    #[track_caller]
    pub fn reconfigure(&self, old: &str, new: &str) {
        let configuration = self.sandbox.read("main.tf");
        assert!(configuration.contains(old), "{configuration}");
        self.sandbox.write("main.tf", configuration.replace(old, new));
    }

    pub fn edit_state(&self, edit: impl FnOnce(&mut Value)) {
        let mut state = self.sandbox.json(STATE);
        edit(&mut state);
        self.sandbox.write(STATE, format!("{state:#}\n"));
    }

    /// Edits the first instance of the resource with this name.
    pub fn edit(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        self.edit_state(|state| edit(&mut resource(state, name)["instances"][0]));
    }
}

pub fn resource<'s>(state: &'s mut Value, name: &str) -> &'s mut Value {
    state["resources"].as_array_mut().unwrap().iter_mut().find(|resource| resource["name"] == name).unwrap()
}
