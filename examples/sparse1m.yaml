# The neurons and weights of cuba.yaml at scale: 1,000,000 neurons and 80,000,000 synapses.
network: sparse1m
dt_ms: 0.1
seed: 1
commands:
  - spawn:
      name: exc
      model: iaf_psc_exp
      count: 800000
      params: &neuron
        C_m: 200
        tau_m: 20
        tau_syn_ex: 5
        tau_syn_in: 10
        E_L: -49
        V_th: -50
        V_reset: -60
        t_ref: 5
      vary: &start
        V_m: {uniform: {min: -60, max: -50}}
  - spawn: {name: inh, model: iaf_psc_exp, count: 200000, params: *neuron, vary: *start}
  # The leak is C_m / tau_m = 10 nS, so 16.2 pA and -90 pA are a drive of 1.62 mV and -9 mV.
  - connect: {source: exc, target: exc, in_degree: 64, weight: 16.2, delay_ms: 1}
  - connect: {source: exc, target: inh, in_degree: 64, weight: 16.2, delay_ms: 1}
  - connect: {source: inh, target: exc, in_degree: 16, weight: -90, delay_ms: 1}
  - connect: {source: inh, target: inh, in_degree: 16, weight: -90, delay_ms: 1}
  - run: {duration_ms: 100}
