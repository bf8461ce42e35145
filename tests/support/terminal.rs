//! The binary in a pseudo-terminal of 80 columns, and the screen that a person would see.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, Sandbox, unwrapped, wait_until};

/// Tall enough that nothing scrolls away.
const ROWS: u16 = 400;
const ECHO: u32 = nix::libc::ECHO as _;
const ICANON: u32 = nix::libc::ICANON as _;

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    screen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    reader: Option<JoinHandle<()>>,
    /// The line of the last prompt that was answered. The next one comes below it.
    answered: usize,
}

impl Terminal {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Terminal::with_variables(sandbox, arguments, [("HOME".as_ref(), sandbox.path("").as_os_str())])
    }

    /// With the variables that the sandbox gives every program, so that it can run Terraform.
    pub fn start_signed_in(sandbox: &Sandbox, arguments: &str) -> Self {
        let command = sandbox.program(BINARY);
        Terminal::with_variables(
            sandbox,
            arguments,
            command.get_envs().map(|(name, value)| (name, value.unwrap())),
        )
    }

    fn with_variables<'v>(
        sandbox: &Sandbox,
        arguments: &str,
        variables: impl IntoIterator<Item = (&'v OsStr, &'v OsStr)>,
    ) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows: ROWS, cols: 80, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.env_clear();
        variables.into_iter().for_each(|(name, value)| command.env(name, value));
        command.env("TERM", "xterm");
        command.args(arguments.split_whitespace());
        command.cwd(sandbox.path(""));
        let child = pty.slave.spawn_command(command).unwrap();
        let screen = Arc::new(Mutex::new((
            vt100::Parser::new(ROWS.try_into().unwrap(), 80.try_into().unwrap(), 0),
            Vec::new(),
        )));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), screen.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let (parser, raw) = &mut *shared.lock().unwrap();
                parser.process(&buffer[..length]);
                raw.extend(&buffer[..length]);
            }
        });
        let keyboard = pty.master.take_writer().unwrap();
        Terminal { master: pty.master, keyboard, child, screen, reader: Some(reader), answered: 0 }
    }

    fn rows(&self) -> Vec<String> {
        self.screen.lock().unwrap().0.screen().rows(0, 80).map(|row| row.trim_end().to_owned()).collect()
    }

    pub fn text(&self) -> String {
        self.rows().join("\n").trim().to_owned()
    }

    /// Everything that was ever sent, including what has been erased since.
    pub fn raw(&self) -> String {
        String::from_utf8(self.screen.lock().unwrap().1.clone()).unwrap()
    }

    fn flags(&self) -> u32 {
        self.master.get_termios().unwrap().local_flags.bits() as _
    }

    fn wait(&mut self, what: &str, is_there: impl Fn(&Self) -> bool) {
        wait_until(what, || {
            assert!(self.child.try_wait().unwrap().is_none(), "it ended before {what:?}:\n{}", self.text());
            is_there(self)
        });
    }

    /// Waits until a new prompt with this text is reading keys.
    pub fn prompt(&mut self, text: &str) -> &mut Self {
        let row = |this: &Self| {
            this.rows()
                .iter()
                .enumerate()
                .skip(this.answered)
                .find(|(_, row)| row.contains(text))
                .map(|(n, _)| n)
        };
        self.wait(text, |this| row(this).is_some() && this.flags() & ECHO == 0);
        self.answered = row(self).map_or(self.answered, |row| row + 1);
        self
    }

    /// Between two keys a prompt briefly leaves raw mode, so each key waits for it.
    pub fn keys(&mut self, keys: &[&str]) -> &mut Self {
        for key in keys {
            self.wait("a key to be read", |this| this.flags() & ECHO == 0);
            self.keyboard.write_all(key.as_bytes()).unwrap();
        }
        self
    }

    pub fn answer(&mut self, prompt: &str, line: &str) -> &mut Self {
        self.prompt(prompt).keys(&[&format!("{line}\r")])
    }

    /// Says yes to each question until the program ends, and gives their number.
    pub fn agree_to_all(&mut self, limit: Duration) -> usize {
        let (start, mut questions, mut seen) = (Instant::now(), 0, 0);
        while self.child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < limit, "it has not ended");
            let (last, sent) = (self.text(), self.screen.lock().unwrap().1.len());
            let is_asking = ["(yes/no)", "[y/N]", "[y/n]"]
                .iter()
                .any(|end| unwrapped(&last).trim_end_matches(':').ends_with(end));
            if is_asking && sent > seen {
                self.keyboard.write_all(if last.ends_with([')', ':']) { b"yes\r" } else { b"y\r" }).unwrap();
                (questions, seen) = (questions + 1, sent);
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        questions
    }

    /// Moves the cursor of the next menu to an entry, and presses Enter.
    pub fn choose(&mut self, entry: &str) -> &mut Self {
        self.prompt("What now");
        let cursor = |this: &Self| {
            this.rows()
                .into_iter()
                .skip(this.answered)
                .find_map(|row| Some(row.strip_prefix("> ")?.to_owned()))
        };
        for _ in 0..6 {
            self.wait("the menu", |this| cursor(this).is_some());
            let current = cursor(self);
            if current.as_deref() == Some(entry) {
                return self.keys(&["\r"]);
            }
            self.keys(&["\x1b[B"])
                .wait("the cursor to move", |this| cursor(this).is_some_and(|now| Some(now) != current));
        }
        panic!("no entry {entry:?} in:\n{}", self.text());
    }

    /// Waits for the end, checks that the terminal is usable, and returns the screen.
    #[track_caller]
    pub fn finish(&mut self, code: u32) -> String {
        wait_until("the end", || self.child.try_wait().unwrap().is_some());
        self.reader.take().unwrap().join().unwrap();
        assert_eq!(self.child.wait().unwrap().exit_code(), code, "{}", self.text());
        assert_eq!(
            self.flags() & (ECHO | ICANON),
            ECHO | ICANON,
            "the terminal was left raw or without echo"
        );
        let screen = self.screen.lock().unwrap().0.screen().clone();
        assert!(!screen.hide_cursor(), "the cursor was left hidden");
        screen.contents().lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim().to_owned()
    }

    #[track_caller]
    pub fn ends_with(&mut self, code: u32, text: &str) -> String {
        let screen = self.finish(code);
        assert!(unwrapped(&screen).contains(text), "no {text:?} in:\n{screen}");
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.reader.is_some() {
            _ = self.child.kill();
        }
        if std::thread::panicking() {
            eprintln!("{}", self.text());
        }
    }
}
