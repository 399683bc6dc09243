//! Scripts for a network that is trained and has plastic synapses.

use serde_json::{Value, json};

use crate::plasticity::script::{Script, creation};
use crate::property::addressed;
use crate::training::{specimen, with};

const NETWORK: &str = "first";
/// Epochs that a shard takes in more than one stretch.
const LONG_TRAINING: u64 = 300;

/// Commands, and `{"reload": {}}` where the network is to be saved and loaded.
pub fn commands(seed: u64) -> Vec<Value> {
    let mut script = Script::new(seed, &[1, 4, 12, 25]);
    let mut commands = vec![json!({"create_network": creation()})];
    commands.extend(script.opening());
    commands.push(json!({"apply": {"commands": specimen::commands()}}));
    commands.push(json!({"checkpoint": {"name": "kept"}}));
    for _ in 0..script.dice.within(15..=40) {
        let dice = &mut script.dice;
        let hidden = format!("hidden[{}:20]", dice.within(12..=18));
        commands.push(match dice.below(24) {
            0..=4 => {
                let optimiser =
                    dice.pick(&[json!({}), json!({"optimizer": "OPTIMIZER_SGD", "momentum": 0.5})]);
                let request = with(
                    &specimen::request(9, dice.pick(&[1, 1, 2, 3, 3, LONG_TRAINING])),
                    optimiser,
                );
                let frozen = dice.chance(0.3).then(|| json!({"target": "maps"}));
                json!({"train": with(&request, json!({"frozen": Value::from_iter(frozen)}))})
            }
            5 => json!({"disconnect": {"source": "maps[0:3]", "target": hidden}}),
            6 => json!({"update": {"source": "maps", "target": hidden, "weight": 0.1}}),
            7 => json!({"pass": {"neurons": ["image"], "values": [0.5], "ticks": 2}}),
            8 => json!({"checkpoint": {"name": "kept", "overwrite": true}}),
            9 => dice.pick(&[json!({"restore": {"name": "kept"}}), json!({"reload": {}})]),
            10 => {
                let ends = json!({"source": "noise[0:4]", "target": "cells"});
                let cycle = [
                    json!({"connect": with(&ends, json!({"stdp": {}}))}),
                    json!({"disconnect": ends}),
                ];
                json!({"apply": {"commands": Vec::from_iter(cycle.iter().cycle().take(81))}})
            }
            11..=16 => script.run(),
            _ => script.edit(),
        });
    }
    commands.extend([
        script.run(),
        json!({"reward": {"reward": 1}}),
        json!({"train": specimen::request(9, 1)}),
        json!({"apply": {"commands": specimen::reads()}}),
        json!({"get_network": {}}),
    ]);
    commands.into_iter().map(|command| addressed(NETWORK, command)).collect()
}
