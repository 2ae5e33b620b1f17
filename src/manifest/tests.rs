use std::fs;

use serde_json::{Value, json};

use super::*;
use crate::k8s::FieldPath;

fn documents(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    parse(Source::decode("in.yaml".to_owned(), bytes)?, |document| documents.push(document))?;
    Ok(documents)
}

fn values(bytes: &[u8]) -> Vec<Value> {
    documents(bytes).unwrap().iter().map(|document| serde_json::from_str(&document.json).unwrap()).collect()
}

fn error(text: impl AsRef<[u8]>) -> String {
    documents(text.as_ref()).unwrap_err().to_string()
}

const TWO: &str = "apiVersion: v1\nkind: A\nname: é\n---\napiVersion: v1\nkind: B\n";

#[test]
fn every_way_to_save_two_objects_reads_the_same() {
    let (a, b) = (json!({"apiVersion": "v1", "kind": "A", "name": "é"}), json!({"apiVersion": "v1", "kind": "B"}));
    let list = json!({"apiVersion": "v1", "items": [a, b], "kind": "List"});
    let utf16 = |order: fn(u16) -> [u8; 2]| format!("\u{feff}{TWO}").encode_utf16().flat_map(order).collect();
    let cases: Vec<(&str, Vec<u8>)> = vec![
        ("clean", TWO.into()),
        ("CRLF", TWO.replace('\n', "\r\n").into()),
        ("a byte-order mark", format!("\u{feff}{TWO}").into()),
        ("marked files joined by cat", format!("\u{feff}{}", TWO.replace("---\n", "---\n\u{feff}")).into()),
        ("UTF-16, little-endian", utf16(u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(u16::to_be_bytes)),
        ("as Helm prints it", format!("---\n# Source: a.yaml\n\n---\n# Source: b.yaml\n{TWO}---\n---\n").into()),
        ("beside a chart's values", format!("replicas: 2\n---\n- op: add\n---\n{TWO}").into()),
        ("a YAML list", serde_saphyr::to_string(&list).unwrap().into()),
        ("a JSON list", format!("{list:#}").into()),
        ("JSON indented with tabs", format!("{list:#}").replace("  ", "\t").into()),
        ("a JSON array", json!([a, b]).to_string().into()),
        ("JSON lines", format!("{a}\n{b}\n").into()),
        ("JSON values in a row", format!("{a:#}{b:#}").into()),
        ("JSON with separators", format!("{a}\n---\n{b}").into()),
        ("flow style", "{apiVersion: v1, kind: A, name: é}\n---\n{apiVersion: v1, kind: B}".into()),
    ];
    for (name, bytes) in cases {
        assert_eq!(values(&bytes), [a.clone(), b.clone()], "{name}");
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let cases = [
        ("1e3", json!(1000)),
        ("1.5", json!(1.5)),
        (".5", json!(0.5)),
        ("1_000", json!(1000)),
        ("010", json!(8)),
        ("09", json!(9)),
        ("-0x10", json!(-16)),
        ("1e30", json!(1e30)),
        ("1e999", json!("1e999")),
        ("-inf", json!("-inf")),
        ("1E", json!("1E")),
        ("32Gi", json!("32Gi")),
        ("no", json!(false)),
        ("'no'", json!("no")),
        ("!!str 12", json!("12")),
        ("2026-01-02", json!("2026-01-02")),
        ("~", json!(null)),
        ("._5", json!("._5")),
        ("!!int '3'", json!(3)),
        ("!!float \"2\"", json!(2)),
        ("!!bool 'on'", json!(true)),
        ("!!null ''", json!(null)),
        ("!!binary aGk=", json!("hi")),
        ("!!binary |\n  aG\n  k=\n", json!("hi")),
        ("!local 12", json!("12")),
    ];
    for (text, expected) in cases {
        assert_eq!(values(format!("kind: A\nv: {text}").as_bytes())[0]["v"], expected, "{text}");
    }
}

#[test]
fn keys_mean_what_they_mean_to_kubectl() {
    let cases = [
        ("on", "true"),
        ("n", "false"),
        ("'n'", "n"),
        ("!!str on", "on"),
        ("010", "8"),
        ("1.10", "1.1"),
        ("1e6", "1e+06"),
        (".00001", "1e-05"),
        ("-.INF", "-.inf"),
        ("!!binary aGk=", "hi"),
    ];
    for (text, key) in cases {
        assert_eq!(values(format!("kind: A\nv: {{{text}: 1}}").as_bytes())[0]["v"], json!({key: 1}), "{text}");
    }
}

#[test]
fn aliases_and_merge_keys_are_expanded() {
    let text = "kind: A\na: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: *a\nd: {<<: [*a, *b], p: 3}";
    let object = &values(text.as_bytes())[0];
    assert_eq!(object["c"], json!({"p": 1, "q": 1}));
    assert_eq!(object["d"], json!({"p": 3, "q": 1, "r": 2}));
}

#[test]
fn items_of_a_typed_list_take_its_kind() {
    let nodes = values(br#"{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {}}]}"#);
    assert_eq!(nodes, [json!({"metadata": {}, "apiVersion": "v1", "kind": "Node"})]);
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    let laughs: String = (0..30).map(|n| format!("a{}: &a{0} [*a{n}, *a{n}, *a{n}]\n", n + 1)).collect();
    let tower: String = (0..200).map(|n| format!("a{}: &a{0} [*a{n}]\n", n + 1)).collect();
    let errors = [
        error("kind: A\nspec:\n  a: 1\n b: 2\n"),
        error("kind: A\r\nspec:\r\n\ta: 1\r\n"),
        error("{\"kind\": \"A\"}\n{\"kind\": \"B\",\n\"a\": [1}"),
        error("kind: A\nname: {{ .Values.name }}\n"),
        error("kind: A\nname: {{ .Release.Name }}-queue\n"),
        error("kind: A\n{{- if .Values.on }}\nname: a\n{{- end }}\n"),
        error("{% for q in queues %}\nkind: A\n"),
        error("apiVersion: v1\nkind: A\napiVersion: v1\nkind: B\n"),
        error("kind: A\nname: \"a\"# comment\n"),
        error("kind: A\nargs: [cat, -]\n"),
        error("apiVersion: v1\nkind:\u{a0}A\nspec: {}\n"),
        error("kind: A\nmetadata:\n  name:\u{a0}a\n  namespace: b\n"),
        error("kind: A\na: !!int three\n"),
        error("kind: A\na: !!binary '?'\n"),
        error("kind: A\na: .inf\n"),
        error("kind: A\nnull: a\n"),
        error("kind: A\na: *missing\n"),
        error("kind: A\na: &a [*a]\n"),
        error(b"kind: A\n# caf\xe9\n"),
        error("k\0i\0n\0d\0"),
        error(format!("a0: &a0 lol\n{laughs}")),
        error(format!("a0: &a0 top\n{tower}")),
        error("[".repeat(100_000)),
        error(format!("items:\n- &a {}\n{}", "x".repeat(MIB), "- *a\n".repeat(200))),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn folders_are_read_in_order_and_a_bad_file_stops_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for name in ["sub", ".git", "empty"] {
        fs::create_dir(at(name)).unwrap();
    }
    let files = [
        ("a.yaml", "kind: A\n---\n]"),
        ("b.YML", "kind: B"),
        ("notes.txt", "kind: Notes"),
        ("sub/c.json", r#"{"kind": "C"}"#),
        (".git/d.yaml", "kind: Hidden"),
    ];
    for (name, text) in files {
        fs::write(at(name), text).unwrap();
    }
    fs::File::create(at("huge")).unwrap().set_len(MAX_FILE_BYTES as u64 + 1).unwrap();

    let mut kinds = Vec::new();
    let paths = [at(""), at("b.YML"), at("empty"), at("absent.yaml"), at("huge")];
    let errors = read(&paths, |document| kinds.push(document.kind));

    assert_eq!(kinds, ["A", "B", "C"]);
    let causes: Vec<_> = errors.iter().map(|error| &error.cause).collect();
    assert!(
        matches!(causes[..], [Cause::Syntax(_), Cause::EmptyFolder, Cause::Io(_), Cause::FileTooLarge]),
        "{errors:?}"
    );
}

/// The line and the underlined text of a field of the last object in `text`.
fn place(text: &str, path: FieldPath) -> (usize, String) {
    let document = documents(text.as_bytes()).unwrap().pop().unwrap();
    let position = locate(&[(&document.origin, &path)]).remove(0);
    (position.line, position.quote.map(|quote| quote.text[quote.field].to_owned()).unwrap_or_default())
}

#[test]
fn a_field_is_found_where_it_is_written() {
    let text = "kind: A\r\n---\r\nkind: B\r\nmetadata:\r\n  name: é # b\r\nbase: &base {p: [1, 22]}\r\n\
                spec:\r\n  list:\r\n  - q: 1\r\n    r:\r\n  - {q: 2} # two\r\n  merged: {<<: *base}\r\n";
    let list = || FieldPath::new("spec.list");
    let cases = [
        ("a block collection, by its key", list(), (8, "list:")),
        ("an item, by its first line", list().index(0), (9, "q: 1")),
        ("a flow item, without its comment", list().index(1), (11, "{q: 2}")),
        ("a merged field, at its anchor", FieldPath::new("spec.merged.p").index(1), (6, "22")),
        ("an absent field, by its parent", FieldPath::new("spec.absent.too"), (7, "spec:")),
        ("the object, by its name", FieldPath::default(), (5, "name: é")),
    ];
    for (name, path, (line, underlined)) in cases {
        assert_eq!(place(text, path), (line, underlined.to_owned()), "{name}");
    }
    assert_eq!(place(text, list().index(0).key("r")).0, 10);
}

#[test]
fn a_field_is_found_in_a_list_and_in_a_json_stream() {
    let name = || FieldPath::new("name");
    assert_eq!(place("items:\n- {kind: A, name: a}\n- kind: A\n  name: b\nkind: List", name()), (4, "name: b".into()));
    assert_eq!(place("{\"kind\": \"A\"}\n{\"kind\": \"A\",\n \"name\": 1}", name()), (3, "\"name\": 1".into()));
    assert_eq!(place(&format!("\n{{kind: A, name: {}}}", "x".repeat(5000)), name()), (2, String::new()));
}
