//! The file of `import --from-file`, which has an address and an id on each line.

use anyhow::{Context, Result, bail, ensure};

use crate::address::AnyAddress;

/// Where the address at the start of a line ends. A key in quotes may have spaces and commas.
fn end_of_address(line: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_end = |c: char| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
        !is_quoted && (c == ',' || c.is_whitespace())
    };
    line.find(is_end).unwrap_or(line.len())
}

/// The address and the id of one line. No error repeats the line, since an id may be a secret.
fn pair(line: &str) -> Result<[String; 2]> {
    // As for a shell, or as a spreadsheet saves a cell that has quotes or commas.
    let words = match line.chars().next() {
        Some('\'') => shlex::split(line).context("a quote is not closed")?,
        Some('"') => bail!(
            "the address is in double quotes; write it without them, as `terraform state list` prints it"
        ),
        _ => {
            let (address, rest) = line.split_at(end_of_address(line));
            let rest = rest.trim_start();
            let id = rest.strip_prefix(',').unwrap_or(rest).trim_start();
            let unquoted =
                ['"', '\''].into_iter().find_map(|quote| id.strip_prefix(quote)?.strip_suffix(quote));
            ensure!(
                unquoted.is_some() || !id.contains(" #"),
                "a comment must have a line of its own; if the # is part of the id, put the id in quotes"
            );
            vec![address.into(), unquoted.unwrap_or(id).into()]
        }
    };
    let [address, id]: [String; 2] = words.try_into().ok().context("expected an address and an id")?;
    ensure!(
        AnyAddress::parse_instance(&address).is_ok(),
        "it does not start with the address of an instance"
    );
    ensure!(!id.is_empty(), "the id is missing");
    Ok([address, id])
}

/// The addresses and ids of a file, in turn, as the arguments of `import`.
pub fn read_pairs(name: &str, text: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim).enumerate() {
        if !line.is_empty() && !line.starts_with('#') {
            words.extend(pair(line).with_context(|| format!("{name}:{}", index + 1))?);
        }
    }
    ensure!(!words.is_empty(), "{name} has no address; each line takes an address and an id");
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_as_people_type_it() {
        for (line, address, id) in [
            ("t.a  x", "t.a", "x"),
            ("t.a\t1,2,3 \r", "t.a", "1,2,3"),
            ("t.a, \"x # y\"", "t.a", "x # y"),
            ("t.a[\"b \\\", c\"] my rule", "t.a[\"b \\\", c\"]", "my rule"),
            ("'t.a[\"b\"]' 'x y'", "t.a[\"b\"]", "x y"),
        ] {
            assert_eq!(read_pairs("f", &format!("# note\n\n{line}\n")).unwrap(), [address, id]);
        }
    }

    #[test]
    fn a_wrong_line_is_named_and_not_repeated() {
        for (line, problem) in
            [("t.a", "id is missing"), ("s3cret t.a", "does not start"), ("t.a s3cret # b", "comment")]
        {
            let error = format!("{:#}", read_pairs("f", &format!("t.b x\n{line}")).unwrap_err());
            assert!(
                error.starts_with("f:2") && error.contains(problem) && !error.contains("s3cret"),
                "{error}"
            );
        }
    }
}
