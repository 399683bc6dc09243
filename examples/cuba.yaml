# After benchmark 2 of Brette et al. 2007 (J Comput Neurosci 23:349): 4,000 neurons and about
# 320,000 current-based synapses, firing at 5 to 6 Hz with no external input.
network: cuba
dt_ms: 0.1
seed: 1
commands:
  - spawn:
      name: exc
      model: iaf_psc_exp
      count: 3200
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
  - spawn: {name: inh, model: iaf_psc_exp, count: 800, params: *neuron, vary: *start}
  # The leak is C_m / tau_m = 10 nS, so 16.2 pA and -90 pA are a drive of 1.62 mV and -9 mV.
  - connect: {source: exc, target: exc, probability: 0.02, weight: 16.2, delay_ms: 0.1}
  - connect: {source: exc, target: inh, probability: 0.02, weight: 16.2, delay_ms: 0.1}
  - connect: {source: inh, target: exc, probability: 0.02, weight: -90, delay_ms: 0.1}
  - connect: {source: inh, target: inh, probability: 0.02, weight: -90, delay_ms: 0.1}
  - run: {duration_ms: 10000}
