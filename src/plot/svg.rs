//! An SVG document that grows downwards, and the colours and type that all panels share.

use std::fmt::{self, Write};

use crate::formats::export::xml;

/// Okabe and Ito's colours, which stay apart under colour blindness. Yellow is too faint on white.
const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];
pub const INK: &str = "#222222";
pub const MUTED: &str = "#666666";
pub const MARGIN: f64 = 24.0;
/// The usual size of text.
pub const TEXT: f64 = 12.0;

pub fn colour(nth: usize) -> &'static str {
    COLOURS[nth % COLOURS.len()]
}

/// About how wide text is. The viewer chooses the font.
pub fn text_width(text: &str, size: f64) -> f64 {
    text.chars().map(|c| if c < '\u{2e80}' { 0.62 } else { 1.0 }).sum::<f64>() * size
}

/// A name cut to `most` characters.
pub fn clipped(name: &str, most: usize) -> String {
    match name.chars().count() > most {
        true => name.chars().take(most - 1).chain(['…']).collect(),
        false => name.to_owned(),
    }
}

/// Text without the characters that XML forbids or that would break a line.
pub fn legible(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

fn escape(text: &str) -> String {
    xml::escape(&legible(text))
}

/// How text is set: its size, its colour, and which part of it is at the given point.
#[derive(Clone, Copy)]
pub struct Type(pub f64, pub &'static str, pub Anchor);

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

pub struct Svg {
    body: String,
    pub width: f64,
    /// Where the next thing goes.
    pub bottom: f64,
}

impl Svg {
    pub fn new(width: f64) -> Self {
        Self { body: String::new(), width, bottom: MARGIN }
    }

    /// Adds markup, which must hold none of a user's text.
    pub fn add(&mut self, markup: fmt::Arguments<'_>) {
        writeln!(self.body, "{markup}").expect("writing to memory cannot fail");
    }

    /// Begins a group of elements. Viewers show its name under the pointer.
    pub fn open(&mut self, class: &str, name: &str) {
        self.add(format_args!(r#"<g class="{class}"><title>{}</title>"#, escape(name)));
    }

    pub fn close(&mut self) {
        self.add(format_args!("</g>"));
    }

    /// A line of text, whose middle is at the height `y`.
    pub fn text(&mut self, at: (f64, f64), style: Type, text: &str) {
        self.turned_text(at, 0.0, style, text);
    }

    pub fn turned_text(&mut self, (x, y): (f64, f64), degrees: f64, style: Type, text: &str) {
        let Type(size, fill, anchor) = style;
        let anchor = ["start", "middle", "end"][anchor as usize];
        let turn = match degrees == 0.0 {
            true => String::new(),
            false => format!(r#" transform="rotate({degrees:.1} {x:.1} {y:.1})""#),
        };
        self.add(format_args!(
            r#"<text x="{x:.1}" y="{:.1}" font-size="{size:.1}" fill="{fill}" text-anchor="{anchor}"{turn}>{}</text>"#,
            y + 0.35 * size,
            escape(text)
        ));
    }

    /// An unfilled path, with any further `attributes`.
    pub fn path(&mut self, data: &str, stroke: &str, width: f64, attributes: &str) {
        self.add(format_args!(
            r#"<path d="{data}" fill="none" stroke="{stroke}" stroke-width="{width:.1}" {attributes}/>"#
        ));
    }

    pub fn rect(&mut self, (x, y): (f64, f64), (width, height): (f64, f64), attributes: &str) {
        self.add(format_args!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" {attributes}/>"#
        ));
    }

    pub fn dot(&mut self, (x, y): (f64, f64), radius: f64, fill: &str) {
        self.add(format_args!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="{fill}"/>"#
        ));
    }

    pub fn title(&mut self, title: &str, subtitle: &str) {
        self.line(Type(20.0, INK, Anchor::Start), &clipped(title, 70));
        self.line(Type(TEXT, MUTED, Anchor::Start), subtitle);
    }

    /// Opens a panel, with a heading and the notes that qualify it.
    pub fn open_panel(&mut self, class: &str, heading: &str, notes: &[String]) {
        self.bottom += 14.0;
        self.open(class, heading);
        self.line(Type(15.0, INK, Anchor::Start), &clipped(heading, 90));
        notes.iter().for_each(|note| self.line(Type(11.0, MUTED, Anchor::Start), note));
        self.bottom += 4.0;
    }

    /// Rows of names, each after a sample of its line: a colour and further attributes.
    pub fn legend<'a>(&mut self, entries: impl Iterator<Item = (&'a str, &'a str, &'a str)>) {
        self.open("legend", "Legend");
        let mut x = MARGIN;
        for (name, stroke, attributes) in entries {
            let name = clipped(name, 32);
            let width = 48.0 + text_width(&name, TEXT);
            if x + width > self.width - MARGIN {
                (x, self.bottom) = (MARGIN, self.bottom + 18.0);
            }
            let y = self.bottom + 8.0;
            self.path(&format!("M{x:.1} {y:.1}h24"), stroke, 2.0, attributes);
            self.text((x + 30.0, y), Type(TEXT, INK, Anchor::Start), &name);
            x += width;
        }
        self.bottom += 24.0;
        self.close();
    }

    fn line(&mut self, style: Type, text: &str) {
        self.text((MARGIN, self.bottom + 0.6 * style.0), style, text);
        self.bottom += 1.45 * style.0;
    }

    pub fn finish(self, title: &str) -> String {
        let (width, height) = (self.width.ceil(), (self.bottom + MARGIN).ceil());
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif">
<title>{}</title>
<rect width="{width}" height="{height}" fill="white"/>
{}</svg>
"#,
            escape(title),
            self.body
        )
    }
}
