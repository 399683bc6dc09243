# Three sigmoid neurons, each on its own node, learn XOR. Run it with `--nodes 3`.
# Each weighs the two bits with external weights of its own, which start at random.
network: learn_xor
seed: 1
commands:
  - spawn: {name: left, model: sigmoid, inputs: 2, node: node-1}
  - spawn: {name: right, model: sigmoid, inputs: 2, node: node-2}
  - spawn: {name: y, model: sigmoid, inputs: 2, node: node-3}
  - connect: {source: left, target: y, weight_from: {glorot: {}}}
  - connect: {source: right, target: y, weight_from: {glorot: {}}}
  - train:
      inputs: [left, right, y]
      outputs: [y]
      <<: &lesson
        rows: 4
        values: &bits [0, 0,  0, 1,  1, 0,  1, 1]
        targets: [0, 1, 1, 0]
        loss: cross_entropy
        learning_rate: 0.1
        epochs: 1000
  - stimulate: {neurons: [left, right, y], rows: 4, values: *bits, read: [y]}

  # One neuron draws one straight line, and no line parts these rows: it ends up answering 0.5.
  - spawn: {name: alone, model: sigmoid, inputs: 2}
  - train: {inputs: [alone], outputs: [alone], <<: *lesson}
  - stimulate: {neurons: [alone], rows: 4, values: *bits}
