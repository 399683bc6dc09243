//! The file that a figure goes to.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use clap::ValueEnum;

use super::wiring;
use crate::{
    cli::{
        Result, args, console, in_file,
        remote::{Remote, absent, size_of_network, title},
        saved_file::Draft,
        spare_inputs,
    },
    formats::text::has_extension,
    plot::{Activity, Figure, Panel},
};

pub struct Canvas<'a> {
    path: &'a Path,
    draft: Draft,
    drawing: &'a args::Drawing,
}

fn is_dot(path: &Path) -> bool {
    has_extension(path, "dot") || has_extension(path, "gv")
}

fn name_of(panel: Panel) -> String {
    panel.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn what_gives(panel: Panel) -> &'static str {
    match panel {
        Panel::Raster | Panel::Rates => "spikes",
        Panel::Traces => "a run with probes, Pass or Stimulate",
        Panel::Graph => "a network file, or a --network that has neurons",
    }
}

impl<'a> Canvas<'a> {
    pub fn can_be(path: &Path) -> bool {
        has_extension(path, "svg") || is_dot(path)
    }

    /// Opens the file before the work, so that a bad path costs no time.
    pub fn begin<'b>(
        path: &'a Path,
        drawing: &'a args::Drawing,
        inputs: impl Iterator<Item = &'b PathBuf>,
    ) -> Result<Self> {
        if !Self::can_be(path) {
            return Err(
                in_file(path)("a figure is SVG or DOT; end its name with .svg or .dot").into()
            );
        }
        if is_dot(path) && !drawing.panels.is_empty() && !drawing.panels.contains(&Panel::Graph) {
            return Err(
                in_file(path)("DOT holds only the graph; drop --panels, or write .svg").into()
            );
        }
        spare_inputs("the figure", path, inputs)?;
        Ok(Self { path, draft: Draft::begin(path, true).map_err(in_file(path))?, drawing })
    }

    fn panels(&self) -> Vec<Panel> {
        let mut panels = Vec::new();
        let wanted = match &self.drawing.panels[..] {
            _ if is_dot(self.path) => &[Panel::Graph][..],
            [] => &Panel::ALL[..],
            chosen => chosen,
        };
        for &panel in wanted {
            if !panels.contains(&panel) {
                panels.push(panel);
            }
        }
        panels
    }

    /// Draws a server's network as it stands, below what it did. Gives a line that says so.
    pub async fn draw_network(
        self,
        remote: &Remote,
        name: &str,
        mut activity: Activity,
    ) -> Result<String> {
        // A file's last step may have deleted the network whose activity this is.
        let network = match remote.network_in_detail(name).await? {
            None if activity.is_empty() => return Err(absent(name).into()),
            found => found.unwrap_or_default(),
        };
        let models = remote.models().await?;
        activity.spikes.tick_ms = network.dt_ms;
        activity.traces.name_units(|group, variable| {
            let group = network.groups.iter().rfind(|it| title(it) == group || it.id == group)?;
            let model = models.iter().find(|model| model.name == group.model)?;
            model.parameters.iter().find(|it| it.name == variable).map(|it| &*it.unit)
        });
        let mut graph = None;
        if self.panels().contains(&Panel::Graph) && network.neurons > 0 {
            graph = Some(
                wiring::graph(remote, &network, self.drawing.detail, is_dot(self.path)).await?,
            );
        }
        let subtitle = size_of_network(&network);
        self.draw(&Figure {
            title: name,
            subtitle: &subtitle,
            activity: &activity,
            graph: graph.as_ref(),
        })
    }

    /// Writes the file, and gives a line that says so.
    pub fn draw(mut self, figure: &Figure<'_>) -> Result<String> {
        let (panels, missing): (Vec<_>, Vec<_>) =
            self.panels().into_iter().partition(|&panel| figure.has(panel));
        let lack = |panel: Panel| format!("`{}` needs {}", name_of(panel), what_gives(panel));
        if panels.is_empty() {
            let lacks: Vec<_> = missing.into_iter().map(lack).collect();
            let lacks = lacks.join("; ");
            return Err(format!("`{}` has nothing to draw: {lacks}", figure.title).into());
        }
        for &panel in missing.iter().filter(|panel| self.drawing.panels.contains(panel)) {
            console::remark("note", format!("left out a panel: {}", lack(panel)));
        }
        let text = match figure.graph {
            Some(graph) if is_dot(self.path) => graph.dot(figure.title),
            _ => figure.svg(&panels),
        };
        self.draft.file.write_all(text.as_bytes()).map_err(in_file(self.path))?;
        self.draft.publish().map_err(in_file(self.path))?;
        let drawn: Vec<_> = panels.into_iter().map(name_of).collect();
        let file = self.path.display();
        Ok(format!("drew `{}` ({}) to {file}: {}", figure.title, figure.subtitle, drawn.join(", ")))
    }
}
