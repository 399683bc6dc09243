# An LSTM cell with two inputs and two units, built from neurons. One tick is one time step:
#
#   i = sigmoid(Wi x + Ui h' + bi)     f = sigmoid(Wf x + Uf h' + bf)
#   o = sigmoid(Wo x + Uo h' + bo)     g = tanh(Wg x + Ug h' + bg)
#   c = f * c' + i * g                 h = o * tanh(c)
#
# h' and c' are the values of the step before, so their synapses are delayed by one tick.
network: lstm
commands:
  - spawn: {name: x, model: linear, count: 2}
  - spawn: {name: i, model: sigmoid, count: 2, params: {bias: 0.1}}
  - spawn: {name: f, model: sigmoid, count: 2, params: {bias: 1}}
  - spawn: {name: o, model: sigmoid, count: 2, params: {bias: -0.2}}
  - spawn: {name: g, model: tanh, count: 2, params: {bias: 0.05}}
  - spawn: {name: kept, model: linear, count: 2, combine: product}
  - spawn: {name: added, model: linear, count: 2, combine: product}
  - spawn: {name: c, model: linear, count: 2}
  - spawn: {name: tanh_c, model: tanh, count: 2}
  - spawn: {name: h, model: linear, count: 2, combine: product}

  # W and U, row by row.
  - connect: {source: x, target: i, weight_from: {list: {values: [0.5, -0.3, 0.8, 0.2]}}}
  - connect: {source: x, target: f, weight_from: {list: {values: [-0.4, 0.6, 0.1, -0.7]}}}
  - connect: {source: x, target: o, weight_from: {list: {values: [0.9, 0.4, -0.5, 0.3]}}}
  - connect: {source: x, target: g, weight_from: {list: {values: [1.2, -0.8, 0.7, 0.9]}}}
  - connect: {source: h, target: i, delay_ticks: 1, weight_from: {list: {values: [0.2, 0.7, -0.6, 0.1]}}}
  - connect: {source: h, target: f, delay_ticks: 1, weight_from: {list: {values: [0.3, -0.2, 0.5, 0.4]}}}
  - connect: {source: h, target: o, delay_ticks: 1, weight_from: {list: {values: [-0.1, 0.8, 0.6, -0.9]}}}
  - connect: {source: h, target: g, delay_ticks: 1, weight_from: {list: {values: [0.4, 0.5, -1.1, 0.2]}}}

  # c = f * c' + i * g
  - connect: {source: f, target: kept, one_to_one: {}, weight: 1}
  - connect: {source: c, target: kept, one_to_one: {}, weight: 1, delay_ticks: 1}
  - connect: {source: i, target: added, one_to_one: {}, weight: 1}
  - connect: {source: g, target: added, one_to_one: {}, weight: 1}
  - connect: {source: kept, target: c, one_to_one: {}, weight: 1}
  - connect: {source: added, target: c, one_to_one: {}, weight: 1}

  # h = o * tanh(c)
  - connect: {source: c, target: tanh_c, one_to_one: {}, weight: 1}
  - connect: {source: o, target: h, one_to_one: {}, weight: 1}
  - connect: {source: tanh_c, target: h, one_to_one: {}, weight: 1}

  - pass:
      neurons: [x]
      rows: 6
      values: [1, 0,  0, 1,  0.5, -0.5,  -1, 2,  0, 0,  0, 0]
      read: [h, c]
