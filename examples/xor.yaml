# XOR from threshold neurons: y = (x0 or x1) and not (x0 and x1).
network: xor
dt_ms: 0.1
seed: 1
commands:
  - spawn: {name: x, model: linear, count: 2}
  - spawn: {name: hidden, model: threshold, count: 2, vary: {threshold: {list: {values: [1, 2]}}}}
  - spawn: {name: y, model: threshold, params: {threshold: 1}}
  - connect: {source: x, target: hidden, weight: 1}
  - connect: {source: hidden, target: y, weight_from: {list: {values: [1, -1]}}}
  - pass: {neurons: [x], rows: 4, values: [0, 0, 0, 1, 1, 0, 1, 1]}
