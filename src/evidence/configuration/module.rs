//! One module's files, read and merged.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::body::{Body, Item};
use super::files::module_files;
use super::{Answered, DeclaredInstance};
use crate::address::{InstanceAddress, without_keys};
use crate::base::{FileSystem, TooLarge, name_of};
use crate::hcl::{MOST_TOKENS, Position, Source};
use crate::json::Node;

/// The type of the data source that reads the outputs of another state.
pub const REMOTE_STATE: &str = "terraform_remote_state";

/// The types of top-level block that matter here, with their numbers of labels.
const KINDS: [(&str, usize); 10] = [
    ("provider", 1),
    ("resource", 2),
    ("data", 2),
    ("module", 1),
    ("variable", 1),
    ("output", 1),
    ("locals", 0),
    ("terraform", 0),
    ("moved", 0),
    ("removed", 0),
];

/// One top-level block.
pub struct TopBlock {
    pub at: Position,
    pub body: Body,
    /// The block's arguments when no variable is known.
    pub plain: OnceCell<Answered<Rc<DeclaredInstance>>>,
}

impl TopBlock {
    fn new(at: Position, body: Body) -> Self {
        TopBlock { at, body, plain: OnceCell::new() }
    }
}

/// The top-level blocks of one folder.
#[derive(Default)]
pub struct Module {
    pub folder: PathBuf,
    /// The blocks, by type and labels. A labelled block that is there more than once is a mistake.
    blocks: BTreeMap<Vec<String>, Vec<TopBlock>>,
    /// Why something may be declared that we have not seen.
    pub gap: Option<String>,
    /// The memory that the module takes, as [`Source::tokens`] counts.
    pub tokens: usize,
    /// The error for a module that is beyond a limit, of which nothing is known.
    pub excess: Option<String>,
    /// Why what we have seen may be overridden.
    override_gap: Option<String>,
    moves: OnceCell<HashMap<String, String>>,
    instance_moves: OnceCell<HashMap<InstanceAddress, InstanceAddress>>,
}

impl Module {
    /// Reads a module of at most `room` tokens. It never fails: a file that cannot be read is a gap.
    pub fn read(disk: &dyn FileSystem, folder: &Path, may_be_terraform: bool, room: usize) -> Self {
        let mut module = Module { folder: folder.to_owned(), ..Module::default() };
        let Ok(files) = module_files(disk, folder) else {
            return Module { gap: Some(format!("{} cannot be read", folder.display())), ..module };
        };
        for file in files {
            let path = file.path.strip_prefix(".").unwrap_or(&file.path);
            if may_be_terraform && name_of(path).trim_end_matches(".json").ends_with(".tofu") {
                let why = "counts only for OpenTofu, and the lock file is Terraform's";
                return Module::unknown(folder, format!("{} {why}", path.display()));
            }
            let source = match Source::read_configuration(disk, path) {
                Err(error) if error.is::<TooLarge>() => {
                    return Module::beyond_limit(folder, format!("{error:#}"));
                }
                source => source,
            };
            let tokens = if file.is_json { Source::tokens_as_json } else { Source::tokens };
            module.tokens += source.as_ref().map_or(0, tokens);
            if module.tokens > room {
                let excess = format!(
                    "with {}, the configuration has more words and signs than the limit of {MOST_TOKENS}",
                    path.display()
                );
                return Module::beyond_limit(folder, excess);
            }
            match source.and_then(|source| if file.is_json { in_json(&source) } else { in_hcl(&source) }) {
                Ok(blocks) => blocks.into_iter().for_each(|block| module.add(block, file.is_override)),
                Err(_) => {
                    module.gap = Some(format!("{} does not parse", path.display()));
                    if file.is_override {
                        module.override_gap = module.gap.clone();
                    }
                }
            }
        }
        module
    }

    /// A module of which nothing is known, for this reason.
    fn unknown(folder: &Path, gap: String) -> Self {
        let gap = Some(gap);
        Module { folder: folder.to_owned(), override_gap: gap.clone(), gap, ..Module::default() }
    }

    fn beyond_limit(folder: &Path, error: String) -> Self {
        Module { excess: Some(error.clone()), ..Module::unknown(folder, error) }
    }

    pub fn of_file(source: &Source) -> Result<Self> {
        let mut module = Module::default();
        in_hcl(source)?.into_iter().for_each(|block| module.add(block, false));
        Ok(module)
    }

    fn add(&mut self, (key, declaration): (Vec<String>, TopBlock), is_override: bool) {
        // The blocks of one provider differ in their aliases.
        let is_labelled = key.len() > 1 && key[0] != "provider";
        let known = self.blocks.entry(key).or_default();
        match known.first_mut() {
            Some(base) if is_override && is_labelled => base.body.override_with(declaration.body),
            // The override's base is in a file that we could not read.
            None if is_override && is_labelled => {}
            _ => known.push(declaration),
        }
    }

    fn declarations(&self, key: &[&str]) -> &[TopBlock] {
        self.blocks.get(&Vec::from_iter(key.iter().map(|part| part.to_string()))).map_or(&[], Vec::as_slice)
    }

    /// Whether a block is declared. `None` if it may be in a file that we could not read.
    pub fn has(&self, key: &[&str]) -> Option<bool> {
        Some(!self.declarations(key).is_empty()).filter(|found| *found || self.gap.is_none())
    }

    pub fn find(&self, key: &[&str]) -> Answered<&TopBlock> {
        let name = || key.join(".").replacen("resource.", "", 1);
        match (self.declarations(key), &self.override_gap) {
            (_, Some(gap)) => Err(gap.clone()),
            ([only], None) => Ok(only),
            ([], None) => Err(self.gap.clone().unwrap_or_else(|| format!("it does not declare {}", name()))),
            _ => Err(format!("it declares {} twice", name())),
        }
    }

    /// The destinations of `moved` blocks, by addresses within this module and without keys. Empty for `removed`.
    pub fn moves(&self) -> &HashMap<String, String> {
        let address = |body, key| written_address(body, key).map(|text| without_keys(&text));
        self.moves.get_or_init(|| {
            let mut moves = HashMap::new();
            for (_, body) in self.all("moved").chain(self.all("removed")) {
                let to = address(body, "to").unwrap_or_default();
                // A move between the instances of one resource takes it nowhere.
                if let Some(from) = address(body, "from").filter(|from| *from != to) {
                    moves.entry(from).or_insert(to);
                }
            }
            moves
        })
    }

    /// The `moved` blocks of resources and instances, with their keys.
    pub fn instance_moves(&self) -> &HashMap<InstanceAddress, InstanceAddress> {
        let address = |body, key| Some(InstanceAddress::parse(&written_address(body, key)?)?.normalized());
        let pair = |(_, body)| Some((address(body, "from")?, address(body, "to")?));
        self.instance_moves.get_or_init(|| self.all("moved").filter_map(pair).collect())
    }

    /// The labels and the bodies of all blocks of one type.
    pub fn all(&self, kind: &str) -> impl Iterator<Item = (&[String], &Body)> {
        let of_kind = self.blocks.range(vec![kind.to_owned()]..).take_while(move |(key, _)| key[0] == kind);
        of_kind.flat_map(|(key, blocks)| blocks.iter().map(|block| (&key[1..], &block.body)))
    }
}

pub(super) fn written_address(body: &Body, key: &str) -> Option<String> {
    match body.0.get(key)? {
        Item::Attribute(_, expression) => {
            let mut bare = (**expression).clone();
            hcl_edit::Decorate::decor_mut(&mut bare).clear();
            Some(bare.to_string())
        }
        Item::Json(_, text) => Some(text.as_str()?.trim().into()),
        Item::Blocks(_) => None,
    }
}

fn in_hcl(source: &Source) -> Result<Vec<(Vec<String>, TopBlock)>> {
    let file = source.parse()?;
    let wanted = file.blocks().filter(|block| KINDS.contains(&(block.ident.as_str(), block.labels.len())));
    let declared = wanted.map(|block| {
        let key = [block.ident.as_str()].into_iter().chain(block.labels.iter().map(|label| label.as_str()));
        let declaration = TopBlock::new(source.at(block), Body::from_hcl(source, &block.body));
        (key.map(str::to_owned).collect(), declaration)
    });
    Ok(declared.collect())
}

fn repeats_a_key(node: Node) -> bool {
    let members = node.members().unwrap_or_default().0;
    let mut seen = std::collections::HashSet::new();
    members
        .iter()
        .any(|member| (member.name() != "//" && !seen.insert(member.name())) || repeats_a_key(member.value))
        || node.elements().unwrap_or_default().into_iter().any(repeats_a_key)
}

fn in_json(source: &Source) -> Result<Vec<(Vec<String>, TopBlock)>> {
    /// The labels so far, the last of them as it stands in the file, and what they lead to.
    type Labelled<'a> = (Vec<String>, Node<'a>, Node<'a>);
    fn below((key, _, node): Labelled) -> Vec<Labelled> {
        let objects = node.elements().unwrap_or_else(|| vec![node]);
        let members = objects.into_iter().filter_map(Node::members).flat_map(|members| members.0);
        let labelled = members.filter(|member| member.name() != "//");
        labelled
            .map(|member| ([&key[..], &[member.name().into()]].concat(), member.key, member.value))
            .collect()
    }
    let (root, mut declared) = (Node::parse(&source.text)?, Vec::new());
    for top in below((Vec::new(), root, root)) {
        let Some((_, labels)) = KINDS.iter().find(|(kind, _)| *kind == top.0[0]) else { continue };
        let blocks = (0..*labels).fold(vec![top], |found, _| found.into_iter().flat_map(below).collect());
        for (key, name, node) in blocks {
            let at = source.at_offset(name.span_in(&source.text).start);
            let bodies = node.decode()?;
            anyhow::ensure!(!repeats_a_key(node), "a repeated key stands for several blocks");
            for body in super::json_blocks(&bodies) {
                declared.push((key.clone(), TopBlock::new(at.clone(), Body::from_json(&at, body))));
            }
        }
    }
    Ok(declared)
}
