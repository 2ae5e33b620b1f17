//! Builds one object at a time from a YAML parser's events: aliases, merge keys, lists of objects, and the limits.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Marker, Parser, ScalarStyle, StrInput};

use super::node::{YamlField, YamlFields, YamlNode, YamlValue};
use super::scalar::Scalar;
use super::{Cause, MAX_ALIAS_BYTES, MAX_DEPTH, MAX_OBJECT_BYTES};

/// What stopped the reading, and at which byte.
pub(super) struct Fault {
    pub offset: usize,
    pub cause: Cause,
}

impl Fault {
    fn syntax(offset: usize, problem: &str) -> Self {
        Self { offset, cause: Cause::Syntax(problem.to_owned()) }
    }
}

/// Passes each document of `text` to `each`; for a list, each of its items instead.
pub(super) fn objects<'a>(text: &'a str, each: &mut dyn FnMut(&YamlNode<'a>)) -> Result<(), Fault> {
    let mut aliased = 0;
    for part in streams(text) {
        let options = granit_parser::options! { emit_comments: false, bom_inside_document_as_content: true };
        let parser = Parser::new_from_str_with_options(text.get(part.clone()).unwrap_or_default(), options);
        Reader { parser, part, anchors: HashMap::new(), aliased: &mut aliased, each }.documents()?;
    }
    Ok(())
}

/// Splits `text` into parts that a YAML parser can read. One JSON value is valid YAML but several in a row are not, so
/// each leading JSON value becomes a part, and the remaining text is the last part.
fn streams(text: &str) -> Vec<Range<usize>> {
    let mut streams = Vec::new();
    let mut start = 0;
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    while let Some(value) = text.get(start..).map(str::trim_start).filter(|rest| rest.starts_with(['{', '[']))
        && let Some(Ok(_)) = values.next()
    {
        streams.push(text.len() - value.len()..values.byte_offset());
        start = values.byte_offset();
    }
    streams.push(start..text.len());
    streams
}

struct Reader<'a, 'r> {
    parser: Parser<'a, StrInput<'a>>,
    /// The bytes of the file that the parser sees.
    part: Range<usize>,
    anchors: HashMap<usize, YamlNode<'a>>,
    aliased: &'r mut usize,
    each: &'r mut dyn FnMut(&YamlNode<'a>),
}

type Step<'a> = (Event<'a>, Range<usize>);

impl<'a> Reader<'a, '_> {
    fn documents(&mut self) -> Result<(), Fault> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(()),
                (Event::DocumentEnd, _) => self.anchors.clear(),
                (Event::SequenceStart(..), _) => self.items(&YamlFields::new())?,
                step if step.0.is_node() => {
                    let object = self.node(step, 0)?;
                    (self.each)(&object);
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Step<'a>, Fault> {
        let offset = |marker: &Marker| self.part.start + marker.byte_offset().unwrap_or_default();
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, offset(&span.start)..offset(&span.end))),
            Some(Err(error)) => {
                let cause = match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Cause::TooDeep,
                    ErrorKind::CommentNotSeparated => {
                        Cause::OnlyKubectlReads("put a space before the `#` of this comment")
                    }
                    ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
                        Cause::OnlyKubectlReads("put this `-` in quotes")
                    }
                    _ => Cause::Syntax(error.info().to_string()),
                };
                Err(Fault { offset: offset(error.marker()), cause })
            }
            None => Err(Fault::syntax(self.part.end, "the text ends too soon")),
        }
    }

    /// Returns the next entry of the open collection, if it has one. A closing bracket is added to the collection's
    /// span.
    fn entry(&mut self, collection: &mut Range<usize>) -> Result<Option<Step<'a>>, Fault> {
        match self.next()? {
            (Event::SequenceEnd | Event::MappingEnd, bracket) => {
                if !bracket.is_empty() {
                    collection.end = bracket.end;
                }
                Ok(None)
            }
            step => Ok(Some(step)),
        }
    }

    /// Passes a list's items to the caller without keeping them. `list` holds the list's fields that came before
    /// `items`.
    fn items(&mut self, list: &YamlFields<'a>) -> Result<(), Fault> {
        while let Some(step) = self.entry(&mut (0..0))? {
            let mut item = self.node(step, 1)?;
            inherit_kind(&mut item, list);
            (self.each)(&item);
        }
        Ok(())
    }

    fn node(&mut self, (event, span): Step<'a>, depth: usize) -> Result<YamlNode<'a>, Fault> {
        let anchor = event.anchor_id();
        let mut node = YamlNode { value: YamlValue::Null, span, bytes: 2, height: 0 };
        match event {
            _ if depth > MAX_DEPTH => return Err(Fault { offset: node.span.start, cause: Cause::TooDeep }),
            Event::Scalar(text, style, _, tag) => {
                node.bytes += text.len();
                let value = Scalar { text, style, tag: tag.as_deref() }.value();
                node.value = value.map_err(|problem| Fault::syntax(node.span.start, &problem))?;
            }
            Event::Alias(anchor) => node = self.alias(anchor, node.span)?,
            Event::SequenceStart(..) => self.sequence(&mut node, depth)?,
            Event::MappingStart(..) => self.mapping(&mut node, depth)?,
            _ => return Err(Fault::syntax(node.span.start, "a value is missing")),
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<YamlNode<'a>, Fault> {
        let target = self.anchors.get(&anchor);
        let target = target.ok_or_else(|| Fault::syntax(span.start, "an alias refers to a value that contains it"))?;
        *self.aliased += target.bytes;
        if *self.aliased > MAX_ALIAS_BYTES {
            return Err(Fault { offset: span.start, cause: Cause::TooManyAliases });
        }
        Ok(YamlNode { span, ..target.clone() })
    }

    fn sequence(&mut self, node: &mut YamlNode<'a>, depth: usize) -> Result<(), Fault> {
        let mut items = Vec::new();
        while let Some(step) = self.entry(&mut node.span)? {
            let item = self.node(step, depth + 1)?;
            grow(node, &item, 0)?;
            items.push(item);
        }
        node.value = YamlValue::Sequence(Rc::new(items));
        Ok(())
    }

    fn mapping(&mut self, node: &mut YamlNode<'a>, depth: usize) -> Result<(), Fault> {
        let mut fields = YamlFields::new();
        while let Some(step) = self.entry(&mut node.span)? {
            let key = step.1.clone();
            let merges = matches!(&step.0, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            let name = self.key(step)?;
            if depth == 0 && name == "kind" && fields.contains_key("kind") {
                return Err(Fault { offset: key.start, cause: Cause::MissingSeparator });
            }
            let step = self.next()?;
            // As in kubectl, `items` alone makes a list: `kubectl get` prints it before `kind`.
            if depth == 0 && name == "items" && matches!(step.0, Event::SequenceStart(..)) {
                self.items(&fields)?;
                continue;
            }
            let value = self.node(step, depth + 1)?;
            grow(node, &value, name.len())?;
            if merges {
                merge(&mut fields, &value)?;
            } else {
                fields.insert(name, YamlField { key, value });
            }
        }
        node.value = YamlValue::Mapping(Rc::new(fields));
        Ok(())
    }

    fn key(&mut self, step: Step<'a>) -> Result<Cow<'a, str>, Fault> {
        let offset = step.1.start;
        let name = match &step.0 {
            Event::Scalar(text, style, _, tag) => {
                let key = Scalar { text: text.clone(), style: *style, tag: tag.as_deref() }.key();
                key.map_err(|problem| Fault::syntax(offset, &problem))?
            }
            Event::Alias(anchor) => match self.alias(*anchor, step.1.clone())?.value {
                YamlValue::Text(name) => name,
                YamlValue::Bool(value) => value.to_string().into(),
                YamlValue::Number(number) => number.to_string().into(),
                _ => return Err(Fault::syntax(offset, "a key must be text")),
            },
            // `{{ .Values.name }}` is well-formed YAML: a mapping whose key is a mapping.
            _ => return Err(Fault::syntax(offset, "a key must be text")),
        };
        if step.0.anchor_id().is_some() {
            self.node(step, 0)?;
        }
        Ok(name)
    }
}

/// Adds a new entry's size, depth and span to its collection, and fails if the collection is then over a limit.
fn grow(parent: &mut YamlNode<'_>, child: &YamlNode<'_>, key_bytes: usize) -> Result<(), Fault> {
    parent.bytes += child.bytes + key_bytes + 1;
    parent.height = parent.height.max(child.height + 1);
    parent.span.end = parent.span.end.max(child.span.end);
    if parent.bytes > MAX_OBJECT_BYTES {
        return Err(Fault { offset: child.span.start, cause: Cause::ObjectTooLarge });
    }
    if parent.height > MAX_DEPTH {
        return Err(Fault { offset: child.span.start, cause: Cause::TooDeep });
    }
    Ok(())
}

/// Applies `<<` as kubectl does: it replaces the keys written above it, and the first of several sources wins.
fn merge<'a>(fields: &mut YamlFields<'a>, from: &YamlNode<'a>) -> Result<(), Fault> {
    match &from.value {
        YamlValue::Mapping(more) => fields.extend(more.iter().map(|(name, field)| (name.clone(), field.clone()))),
        YamlValue::Sequence(sources) => sources.iter().rev().try_for_each(|source| merge(fields, source))?,
        _ => return Err(Fault::syntax(from.span.start, "`<<` takes a mapping or a list of mappings")),
    }
    Ok(())
}

/// Gives an item the `kind` and `apiVersion` of its list. The API server leaves them out of the items of a `NodeList`
/// and its like.
fn inherit_kind<'a>(item: &mut YamlNode<'a>, list: &YamlFields<'a>) {
    let (Some(kind), Some(api_version)) = (list.get("kind"), list.get("apiVersion")) else { return };
    if let YamlValue::Mapping(fields) = &mut item.value
        && !fields.contains_key("kind")
        && let YamlValue::Text(list_kind) = &kind.value.value
        && let Some(item_kind) = list_kind.strip_suffix("List").filter(|kind| !kind.is_empty())
    {
        let mut kind = kind.clone();
        kind.value.value = YamlValue::Text(item_kind.to_owned().into());
        Rc::make_mut(fields).extend([("apiVersion".into(), api_version.clone()), ("kind".into(), kind)]);
    }
}
