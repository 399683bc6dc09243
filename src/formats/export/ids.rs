//! The ids of neurons in edge lists and GraphML.

use super::groups::{Group, Groups};
use super::push_number;

/// The ids of one group's neurons, escaped once for all their synapses.
pub enum Ids {
    Listed(Vec<String>),
    /// What stands before and after the index.
    Indexed(String, String),
}

/// Stands for the index while an id is escaped. No name holds a control character.
const INDEX: char = '\0';

impl Ids {
    /// Selectors, except that a network of one labelled group, as an imported edge list is, has its
    /// labels back.
    pub fn of(groups: &Groups, escape: impl Fn(&str) -> String) -> Vec<Self> {
        let are_plain = |group: &Group| group.spawn.labels.iter().all(|label| is_plain(label));
        let are_bare = matches!(&groups.all[..], [only] if are_plain(only));
        let ids = |group: &Group| {
            let (name, labels) = (&group.spawn.name, &group.spawn.labels);
            let id = |(index, label): (usize, &String)| match () {
                () if are_bare => escape(label),
                // Readers trim their cells.
                () if label.ends_with(char::is_whitespace) => escape(&format!("{name}[{index}]")),
                () => escape(&format!("{name}/{label}")),
            };
            if !labels.is_empty() {
                return Self::Listed(labels.iter().enumerate().map(id).collect());
            }
            if group.count() == 1 && is_plain(name) {
                return Self::Listed(vec![escape(name)]);
            }
            let escaped = escape(&format!("{name}[{INDEX}]"));
            let (before, after) = escaped.split_once(INDEX).expect("escaping keeps the mark");
            Self::Indexed(before.to_owned(), after.to_owned())
        };
        groups.all.iter().map(ids).collect()
    }

    pub fn push(&self, text: &mut Vec<u8>, index: u32) {
        match self {
            Self::Listed(ids) => text.extend(ids[index as usize].as_bytes()),
            Self::Indexed(before, after) => {
                text.extend(before.as_bytes());
                push_number(text, index);
                text.extend(after.as_bytes());
            }
        }
    }
}

/// Whether no reader takes it for a formula, a comment or a rounded number, or trims it.
fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && !text.ends_with(char::is_whitespace)
        && !(text.contains('+') && text.replace(',', ".").parse::<f64>().is_ok())
}
