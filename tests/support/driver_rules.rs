//! The rules that every remote driver must keep, as one set of checks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::signal::Signal;

use super::server::{Fate, Request, Server};
use super::{Ran, Sandbox, send_signal, wait_until};

/// An unpatched state behind a server that can interfere. Each check leaves it unpatched and unlocked.
pub struct Driver<'a> {
    pub sandbox: &'a Sandbox,
    pub front: &'a Server,
    /// The arguments that name the state.
    pub state: &'a str,
    /// Those that choose the patch.
    pub patch: &'a str,
    pub is_write: fn(&Request) -> bool,
}

fn is_state_read(request: &Request) -> bool {
    let is_content =
        request.url.query().is_none_or(|query| query.contains("alt=media") || query == "x-id=GetObject");
    let is_content = is_content
        && !request.url.path().starts_with("/api/")
        && !request.url.path().starts_with("/.well-known/");
    request.method == "GET" && is_content && !request.url.path().contains("tflock")
}

impl Driver<'_> {
    fn apply(&self, flags: &str) -> String {
        format!("apply -y {} {} {flags}", self.state, self.patch)
    }

    fn is_patched(&self) -> bool {
        self.front.intercept(|_| Fate::Pass);
        let ran = self.sandbox.run(&format!("plan {} {} --format json", self.state, self.patch));
        ran.ok().statuses() == ["clean"]
    }

    fn backups(&self) -> usize {
        self.sandbox.files_ending(".tfstate.backup").len()
    }

    /// This needs the lock too, and so shows that it was released.
    fn restore(&self) {
        self.sandbox.run(&format!("restore -y {}", self.state)).ok().says("Restored");
        assert!(!self.is_patched());
    }

    pub fn only_a_read_back_says_what_a_write_did(&self) {
        let written = [302, 303, 400, 403, 409, 412, 423, 500, 501].map(Fate::Misreport);
        let written = written.into_iter().chain([Fate::Twice, Fate::LoseAnswer]).map(|fate| (fate, true));
        let unwritten = [200, 302, 403, 409, 412, 503].map(|status| (Fate::Refuse(status), false));
        for (fate, is_written) in unwritten.into_iter().chain(written) {
            let (is_write, backups) = (self.is_write, self.backups());
            self.front.intercept(move |request| if is_write(request) { fate } else { Fate::Pass });
            let ran = self.sandbox.run(&self.apply(""));
            let outcome = (ran.code == Some(0), ran.stdout.contains("Patched"), self.is_patched());
            assert_eq!(outcome, (is_written, is_written, is_written), "{fate:?}: {}", ran.stderr);
            assert_eq!(self.backups(), backups + 1, "{fate:?}");
            ran.never_says("nothing was written");
            if is_written {
                self.restore();
            }
        }
    }

    /// From the write on, each read of the state has this fate.
    fn after_the_write(&self, fate: Fate) -> Arc<AtomicBool> {
        let (is_write, is_written) = (self.is_write, Arc::new(AtomicBool::new(false)));
        let has_struck = Arc::new(AtomicBool::new(false));
        let result = has_struck.clone();
        self.front.intercept(move |request| {
            let strikes = is_written.fetch_or(is_write(request), SeqCst) && is_state_read(request);
            has_struck.fetch_or(strikes, SeqCst);
            if strikes { fate } else { Fate::Pass }
        });
        result
    }

    pub fn a_crawl_ends_and_a_second_interrupt_gives_up(&self) {
        self.after_the_write(Fate::Drip(1));
        self.sandbox.run(&self.apply("--timeout 3s")).fails("could not be confirmed").says("--timeout");
        assert!(self.is_patched());
        self.restore();

        let is_crawling = self.after_the_write(Fate::Drip(1));
        let log = std::fs::File::create(self.sandbox.path("log")).unwrap();
        let child = self.sandbox.command(&self.apply("--timeout 1h")).stderr(log).spawn().unwrap();
        wait_until("the read-back", || is_crawling.load(SeqCst));
        send_signal(&child, Signal::SIGINT);
        wait_until("the signal to be seen", || self.sandbox.read("log").contains("again to give up"));
        send_signal(&child, Signal::SIGTERM);
        let ran = Ran { stderr: String::new(), ..Ran::finish(child) };
        Ran { stderr: self.sandbox.read("log"), ..ran }
            .fails("could not be confirmed")
            .never_says("left behind");
        assert!(self.is_patched());
        self.restore();
    }

    pub fn an_answer_without_an_end_is_refused(&self) {
        self.front.intercept(|request| if is_state_read(request) { Fate::Flood } else { Fate::Pass });
        self.sandbox.run(&self.apply("")).fails("larger than the limit of 1024 MiB");
        assert!(!self.is_patched());
    }

    pub fn check_all(&self) {
        self.only_a_read_back_says_what_a_write_did();
        self.a_crawl_ends_and_a_second_interrupt_gives_up();
        self.an_answer_without_an_end_is_refused();
    }
}
