# A coincidence detector. Each input recharges its own store to 1, and the stores decay with tau.
# They sum to more than 1.5 only if both inputs fire within tau * ln(2) = 1.39 ms of each other.
network: coincidence
commands:
  - spawn:
      name: ears
      model: spike_source
      labels: [left, right]
      spike_times:
        #                      together  apart  a burst alone           together
        - {index: 0, times_ms: [10,      30,    50, 50.2, 50.4, 50.6,   71]}
        - {index: 1, times_ms: [10.5,    32,                            70]}
  - spawn: {name: detector, model: pulse, params: {threshold: 1.5, tau: 2, t_ref: 2}}
  - connect: {source: ears, target: detector, weight: 1}
  - run: {duration_ms: 100}
