//! Where the fields of MuJoCo's structures lie.
//!
//! They move with almost every release, and some have no accessor. So they are read from the headers
//! that come with the library, by C's rules of layout.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};

/// A C structure.
pub(super) struct Layout {
    pub(super) size: usize,
    alignment: usize,
    /// Each field's offset and type.
    fields: HashMap<String, (usize, String)>,
}

/// A type that a field is read as.
pub(super) trait CType {
    /// What C calls it, with no `typedef` of MuJoCo's.
    fn name() -> String;
}

macro_rules! c_types {
    ($($rust:ty: $name:literal),*) => {$(
        impl CType for $rust {
            fn name() -> String {
                $name.into()
            }
        }
    )*};
}

c_types!(c_int: "int", i64: "int64_t", f64: "double", c_void: "void");

impl<T: CType> CType for *const T {
    fn name() -> String {
        T::name() + "*"
    }
}

impl Layout {
    /// Where a field lies, if it is a `T`.
    pub(super) fn offset<T: CType>(&self, field: &str) -> Result<usize, String> {
        self.offset_of(field, &T::name())
    }

    /// The same for a type by its name, such as `mjOption` or `int[3]`.
    pub(super) fn offset_of(&self, field: &str, expected: &str) -> Result<usize, String> {
        match self.fields.get(field) {
            Some((offset, kind)) if kind == expected => Ok(*offset),
            Some((_, kind)) => Err(format!("the library's field `{field}` is `{kind}`, not `{expected}`")),
            None => Err(format!("it has no field `{field}`")),
        }
    }
}

/// The words and signs of some headers, less their comments.
pub(super) struct Headers<'a> {
    tokens: Vec<&'a str>,
    /// What each name stands for, by its first `typedef` of one word.
    aliases: HashMap<&'a str, &'a str>,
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
        let aliases = tokens.windows(4).rev().filter_map(|window| match *window {
            ["typedef", kind, alias, ";"] => Some((alias, kind)),
            _ => None,
        });
        Self { aliases: aliases.collect(), tokens }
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
        let mut layout = Layout { size: 0, alignment: 1, fields: HashMap::new() };
        loop {
            let (mut kind, (size, alignment), rest) = match *tokens {
                ["}", rest @ ..] => {
                    *tokens = rest;
                    return Ok(Layout { size: layout.size.next_multiple_of(layout.alignment), ..layout });
                }
                ["struct", "{", rest @ ..] => {
                    let mut rest = rest;
                    let inner = self.body(&mut rest)?;
                    ("struct".to_owned(), (inner.size, inner.alignment), rest)
                }
                [kind, "*", rest @ ..] | ["const", kind, "*", rest @ ..] => {
                    (format!("{}*", self.resolve(kind)), (size_of::<usize>(), size_of::<usize>()), rest)
                }
                [kind, rest @ ..] => (self.resolve(kind).to_owned(), self.extent(kind)?, rest),
                [] => return Err("a structure does not end".into()),
            };
            let end = rest.iter().position(|&token| token == ";").ok_or("a field does not end")?;
            let [name, lengths @ ..] = &rest[..end] else { return Err("a field has no name".into()) };
            let factors = lengths.iter().filter(|token| !matches!(**token, "[" | "]" | "*"));
            let count = factors.map(|token| self.number(token)).product::<Result<usize, _>>()?;

            let offset = layout.size.next_multiple_of(alignment);
            kind.extend((!lengths.is_empty()).then(|| format!("[{count}]")));
            layout.fields.insert((*name).to_owned(), (offset, kind));
            (layout.size, layout.alignment) = (offset + size * count, layout.alignment.max(alignment));
            *tokens = &rest[end + 1..];
        }
    }

    fn resolve<'b>(&'b self, kind: &'b str) -> &'b str {
        self.aliases.get(kind).unwrap_or(&kind)
    }

    /// A type's size and alignment.
    fn extent(&self, kind: &str) -> Result<(usize, usize), String> {
        let size = match self.resolve(kind) {
            "char" | "mjtByte" | "_Bool" | "bool" => 1,
            "int" | "float" => 4,
            "double" | "uint64_t" | "int64_t" => 8,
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
        typedef double mjtNum;
        typedef _Bool mjtBool;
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
        let fields =
            [("pairs", "mjPair[6]"), ("nested", "struct"), ("grid", "mjtByte[15]"), ("name", "char*")];
        let offsets = fields.map(|(field, kind)| layout.offset_of(field, kind).unwrap());
        assert_eq!(offsets, [offset_of!(All, 1), offset_of!(All, 2), offset_of!(All, 3), offset_of!(All, 4)]);
        assert_eq!(layout.size, size_of::<All>());
    }

    #[test]
    fn a_field_is_found_only_as_the_type_that_it_has() {
        let layout = |number: &str| {
            let fields = "mjtNum step; mjtNum* mass; int count; int counts[2];";
            let text =
                format!("typedef {number} mjtNum; typedef float mjtNum; struct mjAll_ {{ {fields} }};");
            Headers::new(&text).structure("mjAll").unwrap()
        };
        let double = layout("double");
        assert_eq!(double.offset::<f64>("step"), Ok(0));
        assert_eq!(double.offset::<*const f64>("mass"), Ok(8));
        assert_eq!(double.offset::<c_int>("count"), Ok(8 + size_of::<usize>()));
        for (found, expected) in [
            (double.offset::<i64>("step"), "`step` is `double`, not `int64_t`"),
            (double.offset::<f64>("mass"), "`mass` is `double*`, not `double`"),
            (double.offset::<i64>("count"), "`count` is `int`, not `int64_t`"),
            (double.offset::<c_int>("counts"), "`counts` is `int[2]`, not `int`"),
            (layout("float").offset::<*const f64>("mass"), "`mass` is `float*`, not `double*`"),
        ] {
            assert!(found.clone().unwrap_err().ends_with(expected), "{found:?}");
        }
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
