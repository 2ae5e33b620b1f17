//! Names of objects and labels, and the forms that Kubernetes accepts for them.

/// A name, key or value. Short ones need no allocation, and any clones in constant time.
pub type Name = smol_str::SmolStr;

/// Whether Kubernetes takes this as the name of an object: a DNS subdomain.
pub fn is_object_name(name: &str) -> bool {
    let edge = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let part = |part: &[u8]| {
        part.first().is_some_and(edge) && part.last().is_some_and(edge) && part.iter().all(|b| edge(b) || *b == b'-')
    };
    name.len() <= 253 && name.as_bytes().split(|byte| *byte == b'.').all(part)
}

/// Whether it can be a label's key, or the name of a resource.
pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_object_name) && !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(value: &str) -> bool {
    let bytes = value.as_bytes();
    bytes.len() <= 63
        && [bytes.first(), bytes.last()].into_iter().flatten().all(u8::is_ascii_alphanumeric)
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}
