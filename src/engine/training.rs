//! Orders about training that concern the shard's own neurons.

use super::{Shard, directory::Family};
use crate::order::training::{Anatomy, Retune, Survey};

impl Shard {
    pub(super) fn survey(&self, survey: &Survey) -> Anatomy {
        let (levels, stretches) =
            (&self.neurons.levels, self.neurons.directory.stretches(&survey.neurons));
        let level_stretches = stretches.iter().filter(|stretch| stretch.family == Family::LEVEL);
        let cells =
            level_stretches.flat_map(|stretch| stretch.slots.clone().zip(stretch.neurons()));
        let computed = cells.clone().filter(|&(_, neuron)| !survey.passed.contains(neuron));
        let synapses = computed.map(|(cell, _)| levels.synapses_into(cell)).sum();
        let mut anatomy = Anatomy { synapses, ..Anatomy::default() };
        for (cell, neuron) in cells.filter(|_| synapses <= survey.most_synapses) {
            let (is_passed, is_stimulated) =
                (survey.passed.contains(neuron), survey.stimulated.contains(neuron));
            let mut unit = levels.unit(cell, is_passed || is_stimulated);
            if is_stimulated {
                unit.external = self.neurons.external(neuron).to_vec();
            }
            if !is_passed {
                levels.describe_inflows(cell, &mut unit, &mut anatomy.kernels);
            }
            anatomy.units.push(unit);
        }
        anatomy
    }

    pub(super) fn retune(&mut self, retune: &Retune) -> u64 {
        let mut changed = 0;
        for sheet in &retune.sheets {
            let weights: Vec<_> = sheet.weights.iter().collect();
            for (&target, weights) in sheet.targets.iter().zip(weights.chunks(sheet.sources.len()))
            {
                if let Some((_, cell)) = self.neurons.directory.locate(target) {
                    let new = sheet.sources.iter().copied().zip(weights.iter().copied());
                    changed += self.neurons.levels.retune(cell, retune.connect, new);
                }
            }
        }
        changed
    }
}
