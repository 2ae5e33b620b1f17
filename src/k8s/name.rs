//! Names of objects and labels, and the forms that Kubernetes accepts for them.

/// A name, key or value. A short one needs no allocation, and cloning one of any length takes constant time.
pub type Name = smol_str::SmolStr;

/// Whether Kubernetes takes this as the name of an object: a DNS subdomain.
pub fn is_object_name(name: &str) -> bool {
    let is_alphanumeric = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let is_dns_label = |part: &[u8]| {
        part.first().is_some_and(is_alphanumeric)
            && part.last().is_some_and(is_alphanumeric)
            && part.iter().all(|b| is_alphanumeric(b) || *b == b'-')
    };
    name.len() <= 253 && name.as_bytes().split(|byte| *byte == b'.').all(is_dns_label)
}

/// Whether `key` can be a label's key, or the name of a resource.
pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_object_name) && !name.is_empty() && is_label_value(name)
}

/// Whether `value` can be a label's value. The empty string can.
pub fn is_label_value(value: &str) -> bool {
    let bytes = value.as_bytes();
    bytes.len() <= 63
        && [bytes.first(), bytes.last()].into_iter().flatten().all(u8::is_ascii_alphanumeric)
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}
