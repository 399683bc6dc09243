//! Reads a document into the API's messages, led by their descriptors.
//!
//! This takes everything that the protobuf JSON mapping does for these messages except `null`, and
//! also what people type: keys in any case, short enum names, one value for a list. Because the
//! schema says where text is due, a name such as `007` stays exactly as written.

use std::{collections::HashMap, fmt, sync::LazyLock};

use prost_reflect::{
    DescriptorPool, DynamicMessage, EnumDescriptor, FieldDescriptor, Kind, MapKey,
    MessageDescriptor, ReflectMessage, Value,
};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::NetworkFile;
use crate::{
    error::nearest,
    formats::{
        Origin, Step,
        text::{excerpt, excerpts, fold},
    },
    proto::{DESCRIPTOR, v1 as pb},
};

static FILE: LazyLock<MessageDescriptor> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(DESCRIPTOR).expect("the build wrote a valid descriptor");
    pool.get_message_by_name("neurond.v1.NetworkFile").expect("the API defines NetworkFile")
});
static COMMANDS: LazyLock<FieldDescriptor> =
    LazyLock::new(|| FILE.get_field_by_name("commands").expect("NetworkFile has commands"));

pub fn network_file<'de, D: Deserializer<'de>>(document: D) -> Result<NetworkFile, D::Error> {
    document.deserialize_any(FileVisitor)
}

/// Converts each command as it is read, so that a long file is never held in dynamic form.
struct FileVisitor;

impl<'de> Visitor<'de> for FileVisitor {
    type Value = NetworkFile;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a network file, with its steps under `commands:`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<NetworkFile, A::Error> {
        let mut fields = Fields::new(FILE.clone(), None);
        let mut commands = Vec::new();
        while let Some(field) = map.next_key_seed(&mut fields)? {
            if field == *COMMANDS {
                commands = map.next_value::<Option<Vec<Spanned<Command>>>>()?.unwrap_or_default();
            } else {
                fields.read_value(&field, &mut map)?;
            }
        }
        let pb::NetworkFile { network, dt_ms, seed, placement, ephemeral, .. } =
            fields.message.transcode_to().map_err(Error::custom)?;
        let steps = commands.into_iter().zip(1..).map(|(command, number)| Step {
            command: command.value.0,
            origin: Origin::Listed { number, line: command.referenced.line() as usize },
        });
        let settings = pb::CreateNetworkRequest {
            network,
            dt_ms,
            seed,
            placement,
            ephemeral,
            ..Default::default()
        };
        Ok(NetworkFile { settings, steps: steps.collect() })
    }
}

struct Command(pb::command::Kind);

impl<'de> Deserialize<'de> for Command {
    fn deserialize<D: Deserializer<'de>>(document: D) -> Result<Self, D::Error> {
        let slot = Slot { kind: &COMMANDS.kind(), shape: Shape::One, path: None };
        let value = slot.deserialize(document)?;
        let command = value.as_message().and_then(|m| m.transcode_to::<pb::Command>().ok());
        let kind = command.and_then(|command| command.kind);
        kind.map(Self).ok_or_else(|| Error::custom("this step is empty; give it a command"))
    }
}

/// The keys that lead to a value, innermost first.
#[derive(Clone, Copy)]
struct Path<'a> {
    key: &'a str,
    parent: Option<&'a Path<'a>>,
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(parent) = self.parent {
            write!(f, "{parent}.")?;
        }
        write!(f, "{:.80}", self.key)
    }
}

fn refuse<E: Error>(path: Option<&Path<'_>>, message: impl fmt::Display) -> E {
    match path {
        Some(path) => E::custom(format_args!("{path}: {message}")),
        None => E::custom(message),
    }
}

/// The name that files use: the field's own, unless it has a JSON name of its own (`pass`).
fn key_of(field: &FieldDescriptor) -> &str {
    let is_camel_case =
        field.json_name().len() == field.name().bytes().filter(|&b| b != b'_').count();
    if is_camel_case { field.name() } else { field.json_name() }
}

/// In `{weight: 0,5}`, YAML sees a second key, `5`.
fn check_key<E: Error>(key: &str, path: Option<&Path<'_>>) -> Result<(), E> {
    let cause = if key.starts_with(|c: char| c.is_ascii_digit()) {
        "stands where a key is due; write numbers with a decimal point, not a comma, and lists in []"
    } else if key.contains(':') {
        "stands where a key is due; put a plain space after the colon"
    } else {
        return Ok(());
    };
    Err(refuse(path, format_args!("{} {cause}", excerpt(key))))
}

/// A message being filled. As a seed, it reads a key and gives its field.
struct Fields<'a> {
    message: DynamicMessage,
    given: Vec<FieldDescriptor>,
    path: Option<&'a Path<'a>>,
}

impl<'a> Fields<'a> {
    fn new(descriptor: MessageDescriptor, path: Option<&'a Path<'a>>) -> Self {
        Self { message: DynamicMessage::new(descriptor), given: Vec::new(), path }
    }

    fn find<E: Error>(&self, key: &str) -> Result<FieldDescriptor, E> {
        let descriptor = self.message.descriptor();
        let exact =
            descriptor.get_field_by_name(key).or_else(|| descriptor.get_field_by_json_name(key));
        if let Some(field) = exact {
            return Ok(field);
        }
        check_key(key, self.path)?;
        let fields: Vec<_> = descriptor.fields().collect();
        if let Some(field) = fields.iter().find(|field| fold(key_of(field)) == fold(key)) {
            return Ok(field.clone());
        }
        let cure = match nearest(key, fields.iter().map(key_of)) {
            Some(name) => format!("did you mean `{name}`?"),
            None if fields.is_empty() => "write `{}`".to_owned(),
            None => format!("the keys here are {}", excerpts(fields.iter().map(key_of))),
        };
        Err(refuse(self.path, format_args!("unknown key {}; {cure}", excerpt(key))))
    }

    fn read_value<'de, A: MapAccess<'de>>(
        &mut self,
        field: &FieldDescriptor,
        map: &mut A,
    ) -> Result<(), A::Error> {
        let (kind, shape) = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                (entry.map_entry_value_field().kind(), Shape::Map)
            }
            kind => (kind, if field.is_list() { Shape::List } else { Shape::One }),
        };
        let path = Path { key: key_of(field), parent: self.path };
        let value = map.next_value_seed(Slot { kind: &kind, shape, path: Some(&path) })?;
        self.message.try_set_field(field, value).map_err(|error| refuse(Some(&path), error))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Fields<'_> {
    type Value = FieldDescriptor;

    fn deserialize<D: Deserializer<'de>>(self, document: D) -> Result<Self::Value, D::Error> {
        let field = self.find(&String::deserialize(document)?)?;
        let oneof = field.containing_oneof();
        let clashes = |other: &&FieldDescriptor| {
            **other == field || (oneof.is_some() && other.containing_oneof() == oneof)
        };
        if let Some(other) = self.given.iter().find(clashes) {
            let (first, second) = (key_of(other), key_of(&field));
            let cure = if self.message.descriptor().name() == "Command" {
                "start each step with its own `- `"
            } else {
                "keep one"
            };
            let message = format!("`{first}` and `{second}` cannot both be given; {cure}");
            return Err(refuse(self.path, message));
        }
        self.given.push(field.clone());
        Ok(field)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    One,
    List,
    /// From names to values.
    Map,
}

/// The place for one field's value, or for one element of it.
#[derive(Clone, Copy)]
struct Slot<'a> {
    kind: &'a Kind,
    shape: Shape,
    path: Option<&'a Path<'a>>,
}

impl Slot<'_> {
    fn element(self) -> Self {
        Self { shape: Shape::One, ..self }
    }

    fn expected(self) -> &'static str {
        match (self.shape, self.kind) {
            (Shape::Map, _) | (_, Kind::Message(_)) => "keys and values, as in {key: value}",
            (Shape::List, Kind::String) => "a list of names in []",
            (_, Kind::String | Kind::Enum(_)) => "a name",
            (_, Kind::Bool) => "true or false",
            (_, Kind::Float) => "a finite number below 3.4e38",
            (_, Kind::Double) => "a finite number",
            (_, Kind::Uint32) => "a whole number from 0 to 4294967295",
            _ => "a whole number from 0 to 18446744073709551615",
        }
    }

    fn mismatch<E: Error>(self, found: impl fmt::Display) -> E {
        refuse(self.path, format_args!("expected {}, found {found}", self.expected()))
    }

    /// Takes a lone value, also where a list is due.
    fn accept<E: Error>(self, value: Option<Value>, found: impl fmt::Display) -> Result<Value, E> {
        match (value, self.shape) {
            (Some(value), Shape::One) => Ok(value),
            (Some(value), Shape::List) => Ok(Value::List(vec![value])),
            _ => Err(self.mismatch(found)),
        }
    }

    fn real(self, number: f64) -> Option<Value> {
        // Beyond 2^53, a number written with a point or an exponent may have lost digits.
        let is_whole = number.fract() == 0.0 && (0.0..=(1u64 << 53) as f64).contains(&number);
        match self.kind {
            Kind::Double => number.is_finite().then_some(Value::F64(number)),
            Kind::Float => (number as f32).is_finite().then_some(Value::F32(number as f32)),
            _ => is_whole.then(|| self.whole(number as u64))?,
        }
    }

    fn whole(self, number: u64) -> Option<Value> {
        match self.kind {
            Kind::Double | Kind::Float => self.real(number as f64),
            Kind::Uint32 => number.try_into().ok().map(Value::U32),
            Kind::Uint64 => Some(Value::U64(number)),
            Kind::Enum(choices) => {
                choices.get_value(number.try_into().ok()?).map(|v| Value::EnumNumber(v.number()))
            }
            _ => None,
        }
    }

    /// Takes `PLACEMENT_SPREAD` or `spread`.
    fn choice<E: Error>(self, choices: &EnumDescriptor, text: &str) -> Result<Value, E> {
        let prefix = fold(choices.name());
        let short = |name: &str| fold(name).trim_start_matches(&prefix).to_owned();
        let Some(choice) = choices.values().find(|choice| short(choice.name()) == short(text))
        else {
            let names: Vec<_> = choices.values().skip(1).map(|v| short(v.name())).collect();
            let names = excerpts(names.iter().map(String::as_str));
            return Err(refuse(self.path, format_args!("{} is none of {names}", excerpt(text))));
        };
        self.accept(Some(Value::EnumNumber(choice.number())), text)
    }
}

impl<'de> DeserializeSeed<'de> for Slot<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, document: D) -> Result<Value, D::Error> {
        match (self.shape, self.kind) {
            (Shape::One, Kind::String) => document.deserialize_option(self),
            _ => document.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Slot<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected())
    }

    /// Asking for a string keeps YAML from reading a name as a number.
    fn visit_some<D: Deserializer<'de>>(self, document: D) -> Result<Value, D::Error> {
        document.deserialize_string(self)
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        self.visit_unit()
    }

    /// `reset:` and `all_to_all:` are complete as they are.
    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        match (self.shape, self.kind) {
            (Shape::One, Kind::Message(message)) => {
                Ok(Value::Message(DynamicMessage::new(message.clone())))
            }
            _ => Err(self.mismatch("nothing; give a value or remove the key")),
        }
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Value, E> {
        self.accept((*self.kind == Kind::Bool).then_some(Value::Bool(flag)), flag)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        self.accept(self.whole(number), number)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        match u64::try_from(number) {
            Ok(number) => self.visit_u64(number),
            Err(_) => self.visit_f64(number as f64),
        }
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        self.accept(self.real(number), format_args!("{number:?}"))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        let value = match self.kind {
            Kind::String => Some(Value::String(text.to_owned())),
            Kind::Enum(choices) => return self.choice(choices, text),
            Kind::Bool => text.parse().ok().map(Value::Bool),
            _ => match text.parse() {
                Ok(number) => self.whole(number),
                Err(_) => text.parse().ok().and_then(|number| self.real(number)),
            },
        };
        if value.is_none()
            && text.replacen(',', ".", 1).parse::<f64>().is_ok()
            && text.contains(',')
        {
            let found = excerpt(text);
            return Err(self.mismatch(format_args!("{found}; write a decimal point, not a comma")));
        }
        self.accept(value, excerpt(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        if self.shape != Shape::List {
            return Err(self.mismatch("a list"));
        }
        let mut values = Vec::new();
        while let Some(value) = list.next_element_seed(self.element())? {
            values.push(value);
        }
        Ok(Value::List(values))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        if self.shape == Shape::Map {
            let mut entries = HashMap::new();
            while let Some(key) = map.next_key::<String>()? {
                check_key(&key, self.path)?;
                let path = Path { key: &key, parent: self.path };
                let value = map.next_value_seed(Slot { path: Some(&path), ..self.element() })?;
                entries.insert(MapKey::String(key), value);
            }
            return Ok(Value::Map(entries));
        }
        let Kind::Message(descriptor) = self.kind else {
            return Err(self.mismatch("keys and values"));
        };
        let mut fields = Fields::new(descriptor.clone(), self.path);
        while let Some(field) = map.next_key_seed(&mut fields)? {
            fields.read_value(&field, &mut map)?;
        }
        self.accept(Some(Value::Message(fields.message)), "keys and values")
    }
}
