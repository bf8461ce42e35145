use serde_json::json;

use super::*;

/// A host that only says whether values are untyped.
struct Storage {
    untyped: bool,
}

impl Host for Storage {
    fn is_untyped(&self) -> bool {
        self.untyped
    }
}

fn evaluate(text: &str, untyped: bool) -> Result<String, String> {
    let source = Source::new("m.hcl", &format!("x = {text}\n"));
    let it = json!({"secret": "hunter2", "none": null, "on": "true", "n": "5", "l": [{"a": 1}, {"a": 2}]});
    let run = || -> anyhow::Result<String> {
        let body = source.parse()?;
        let vocabulary = Vocabulary { inputs: &["given"], ..Vocabulary::new(&source, &["it", "partly"]) };
        let expr = vocabulary.compile(&body.get_attribute("x").unwrap().value)?;
        let partly =
            json!({"known": 1, "open": unknown("who knows"), "l": [{"a": 1, "b": unknown("who knows")}]});
        let names = [("it", &it), ("partly", &partly)];
        Ok(expr.eval_wholly(&Scope::hosted(&names, &Storage { untyped }))?.to_string())
    };
    run().map_err(|error| error.to_string())
}

#[test]
fn expressions_give_these_values() {
    for (text, expected) in [
        ("1 + 2 * 3 - 4 / 8", "6.5"),
        ("10 - 3 - 2", "5"),
        ("-7 % 3", "-1"),
        ("-it.n", "-5"),
        ("!true || true", "true"),
        ("123456789012345678901234567890", "123456789012345678901234567890"),
        ("[-1.50, 007]", "[-1.50,7]"),
        ("9007199254740993 == 9007199254740992", "false"),
        ("1.0 == 1", "true"),
        ("it.none == \"\" || it.none == []", "false"),
        ("it.none != null && it.none.a", "false"),
        ("true || it.absent", "true"),
        ("it.n > 4 ? \"big\" : it.absent", "\"big\""),
        ("[can(it.none), can(it.absent), try(it.absent, 1 / 0, 3)]", "[true,false,3]"),
        ("[it.l[*].a, it.none[*], it.l.1.a]", "[[1,2],[],2]"),
        ("[for i, v in it.l : i + v.a if v.a > 1]", "[3]"),
        ("{for v in [\"a\", \"b\", \"a\"] : v => 1...}", r#"{"a":[1,1],"b":[1]}"#),
        ("\"${it.l}\"", r#"[{"a":1},{"a":2}]"#),
        ("\"%{for v in it.l}${v.a}%{if v.a < 2},%{else}.%{endif}%{endfor}$${x}\"", "\"1,2.${x}\""),
        ("[abs(-2), min(3, 1), max([1, 9]...), length(\"日本\"), one([])]", "[2,1,9,2,null]"),
        ("[alltrue([]), anytrue([false, \"true\"]), contains([1], \"1\")]", "[true,true,false]"),
        ("[coalesce(null, \"\", \"a\"), element([1, 2], 3), lookup({}, \"a\", 4)]", r#"["a",2,4]"#),
        ("sort(distinct(compact(concat(flatten([[\"b\", [\"a\"]]]), [\"\", \"b\", null]))))", r#"["a","b"]"#),
        ("[keys({b = 1, a = 2}), values(merge({b = 1}, null, {a = 2, b = 3}))]", r#"[["a","b"],[2,3]]"#),
        ("join(\"-\", concat(split(\",\", upper(\"a,b\")), split(\"\", lower(\"CD\"))))", "\"A-B-c-d\""),
        ("trimsuffix(trimprefix(trimspace(\" abc \"), \"a\"), \"c\")", "\"b\""),
        (
            "[startswith(\"ab\", \"a\"), endswith(\"ab\", \"a\"), strcontains(\"ab\", \"b\")]",
            "[true,false,true]",
        ),
        (
            "jsonencode(jsondecode(\"{\\\"b\\\": 1, \\\"a\\\": \\\"<\\\"}\"))",
            r#""{\"a\":\"\\u003c\",\"b\":1}""#,
        ),
        (
            "[regex(\"b+\", \"abb\"), regex(\"(?P<x>a)\", \"a\"), regexall(\"(a)(b)?\", \"aba\")]",
            r#"["bb",{"x":"a"},[["a","b"],["a",null]]]"#,
        ),
        (
            "[replace(\"a.a\", \".\", \"-\"), replace_text(\"/a/\", \"/a/\", \"b\"), replace_regex(\"ab\", \"(a)\", \"$1$1\")]",
            r#"["a-a","b","aab"]"#,
        ),
        ("timecmp(\"2024-01-01T01:00:00+01:00\", timeadd(\"2024-01-02T00:00:00Z\", \"-24h\"))", "0"),
        ("[tobool(it.on), tonumber(it.n), tostring(1), tostring(null)]", r#"[true,5,"1",null]"#),
        ("[version_in(\"3.5.0\", \"~> 3.1\"), version_in(null, \"< 9\")]", "[true,false]"),
    ] {
        assert_eq!(evaluate(text, false).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn only_flat_strings_equal_what_they_spell() {
    let text = "[it.on == true, it.n == 5, contains([5], it.n), it.n == \"5.0\", it.secret == false]";
    assert_eq!(evaluate(text, true).unwrap(), "[true,true,true,false,false]");
    assert_eq!(evaluate(text, false).unwrap(), "[false,false,false,false,false]");
}

#[test]
fn errors_have_a_position_and_no_value() {
    for (text, expected) in [
        ("1 / 0", "m.hcl:1:5: division by zero"),
        ("1e300 * it.secret", "a number is required"),
        ("tonumber(\"1e999999999\")", "too many digits"),
        ("[timecmp(it.secret, it.secret)]", "m.hcl:1:6: `timecmp`: a time in RFC 3339"),
        ("it[it.secret]", "no such attribute"),
        ("regex(\"(${it.secret}\", \"\")", "not valid"),
        ("{for v in [1, 2] : it.secret => v}", "same key"),
        ("replace(it.secret, \"/a/\", \"\")", "ambiguous"),
        ("false && lenght(it)", "m.hcl:1:14: unknown function `lenght` (did you mean length?)"),
        ("false && that", "unknown variable `that`"),
        ("false && var.other", "no `variable \"other\"`"),
        ("lower()", "wrong number of arguments"),
        ("lower([]...)", "wrong number of arguments"),
    ] {
        let message = evaluate(text, false).unwrap_err();
        assert!(message.starts_with("m.hcl:1:") && message.contains(expected), "{text}: {message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn try_does_not_hide_a_missing_input() {
    assert_eq!(evaluate("try(var.given, 1)", false).unwrap_err(), "a variable has no value");
    assert_eq!(evaluate("can(var.given)", false).unwrap_err(), "a variable has no value");
}

#[test]
fn what_is_unknown_decides_nothing() {
    for text in [
        "try(partly.open.a, 1)",
        "can(partly.open)",
        "partly.l == []",
        "partly.open && true",
        "partly.l[*].b",
    ] {
        assert_eq!(evaluate(text, false), Err("who knows".into()), "{text}");
    }
    for (text, expected) in [
        ("[known(partly), known(partly.open), known(partly.l == [])]", "[true,false,false]"),
        ("[partly.open && false, partly.open || true]", "[false,true]"),
        ("[length(partly.l), partly.l[*].a]", "[1,[1]]"),
    ] {
        assert_eq!(evaluate(text, false).as_deref(), Ok(expected), "{text}");
    }
}
