//! Where the fields of MuJoCo's structures lie.
//!
//! They move with almost every release, and some have no accessor. So they are read from the headers
//! that come with the library, by C's rules of layout.

use std::collections::HashMap;

/// A C structure.
pub(super) struct Layout {
    pub(super) size: usize,
    alignment: usize,
    offsets: HashMap<String, usize>,
}

impl Layout {
    pub(super) fn offset(&self, field: &str) -> Result<usize, String> {
        self.offsets.get(field).copied().ok_or(format!("it has no field `{field}`"))
    }
}

/// The words and signs of some headers, less their comments.
pub(super) struct Headers<'a> {
    tokens: Vec<&'a str>,
}

impl<'a> Headers<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut tokens = Vec::new();
        for line in text.lines() {
            let mut rest = line.split_once("//").map_or(line, |(code, _)| code).trim_start();
            while let Some(first) = rest.chars().next() {
                let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
                let (token, after) = rest.split_at(word.max(first.len_utf8()));
                tokens.push(token);
                rest = after.trim_start();
            }
        }
        Self { tokens }
    }

    /// The structure that MuJoCo declares as `struct name_ { … }`.
    pub(super) fn structure(&self, name: &str) -> Result<Layout, String> {
        let body = self.after(&["struct", &format!("{name}_"), "{"]);
        self.body(&mut body.ok_or(format!("there is no structure `{name}`"))?)
    }

    fn after(&self, pattern: &[&str]) -> Option<&[&'a str]> {
        let start = self.tokens.windows(pattern.len()).position(|window| window == pattern)?;
        Some(&self.tokens[start + pattern.len()..])
    }

    /// Reads fields up to and with the closing brace.
    fn body(&self, tokens: &mut &[&'a str]) -> Result<Layout, String> {
        let mut layout = Layout { size: 0, alignment: 1, offsets: HashMap::new() };
        loop {
            let (size, alignment, rest) = match *tokens {
                ["}", rest @ ..] => {
                    *tokens = rest;
                    return Ok(Layout { size: layout.size.next_multiple_of(layout.alignment), ..layout });
                }
                ["struct", "{", rest @ ..] => {
                    let mut rest = rest;
                    let inner = self.body(&mut rest)?;
                    (inner.size, inner.alignment, rest)
                }
                [_, "*", rest @ ..] | ["const", _, "*", rest @ ..] => {
                    (size_of::<usize>(), size_of::<usize>(), rest)
                }
                [kind, rest @ ..] => self.extent(kind).map(|(size, alignment)| (size, alignment, rest))?,
                [] => return Err("a structure does not end".into()),
            };
            let end = rest.iter().position(|&token| token == ";").ok_or("a field does not end")?;
            let [name, lengths @ ..] = &rest[..end] else { return Err("a field has no name".into()) };
            let factors = lengths.iter().filter(|token| !matches!(**token, "[" | "]" | "*"));
            let count = factors.map(|token| self.number(token)).product::<Result<usize, _>>()?;

            let offset = layout.size.next_multiple_of(alignment);
            layout.offsets.insert((*name).to_owned(), offset);
            (layout.size, layout.alignment) = (offset + size * count, layout.alignment.max(alignment));
            *tokens = &rest[end + 1..];
        }
    }

    /// A type's size and alignment.
    fn extent(&self, kind: &str) -> Result<(usize, usize), String> {
        let size = match kind {
            "char" | "mjtByte" | "mjtBool" => 1,
            "int" | "float" => 4,
            "double" | "mjtNum" | "mjtSize" | "uint64_t" | "int64_t" => 8,
            "size_t" | "uintptr_t" => size_of::<usize>(),
            _ => return self.structure(kind).map(|inner| (inner.size, inner.alignment)),
        };
        Ok((size, size))
    }

    /// A literal, a `#define`, or the last member of an enumeration, which counts those before it.
    pub(super) fn number(&self, name: &str) -> Result<usize, String> {
        let stated =
            || self.after(&["define", name]).or_else(|| self.after(&[name, "="]))?.first()?.parse().ok();
        let counted = || {
            let end = self.tokens.len() - self.after(&[name, "}"])?.len();
            let members = self.tokens[..end].iter().rev().take_while(|&&token| token != "{");
            Some(members.filter(|&&token| token == ",").count())
        };
        name.parse().ok().or_else(stated).or_else(counted).ok_or(format!("`{name}` is no known number"))
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    const HEADER: &str = "
        #define mjNA 3  // three; not four
        typedef enum mjtKind { mjFIRST = 0, mjSECOND, mjNKIND } mjtKind;
        struct mjPair_ { mjtNum value; mjtBool flag; };
        typedef struct mjAll_ {
          int count;
          mjPair pairs[mjNA*mjNKIND];
          struct { char letter; float rgba[4]; } nested;
          mjtByte grid[mjNA][5];
          const char* name;
        } mjAll;";

    #[repr(C)]
    struct Pair(f64, bool);

    #[repr(C)]
    struct Nested(u8, [f32; 4]);

    #[repr(C)]
    struct All(i32, [Pair; 6], Nested, [[u8; 5]; 3], *const u8);

    #[test]
    fn fields_lie_where_the_compiler_puts_them() {
        let layout = Headers::new(HEADER).structure("mjAll").unwrap();
        let offsets = ["pairs", "nested", "grid", "name"].map(|field| layout.offset(field).unwrap());
        assert_eq!(offsets, [offset_of!(All, 1), offset_of!(All, 2), offset_of!(All, 3), offset_of!(All, 4)]);
        assert_eq!(layout.size, size_of::<All>());
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        for field in ["int a, b;", "unsigned short a;", "int a : 3;", "int a[mjNB];", "int a[1+1];", "int a"]
        {
            assert!(
                Headers::new(&format!("struct mjOdd_ {{ {field} }};")).structure("mjOdd").is_err(),
                "{field}"
            );
        }
    }
}
