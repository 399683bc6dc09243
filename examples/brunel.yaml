# Model A of Brunel 2000 (J Comput Neurosci 8:183) with g = 5 and eta = 2:
# 12,500 neurons and 15,625,000 synapses, firing irregularly at 37 to 38 Hz.
network: brunel
dt_ms: 0.1
seed: 1
commands:
  - spawn:
      name: exc
      model: iaf_psc_delta
      count: 10000
      params: &neuron
        tau_m: 20
        E_L: 0
        V_m: 0
        V_th: 20
        V_reset: 10
        t_ref: 2
        poisson_rate: 20000
        poisson_weight: 0.1
  - spawn: {name: inh, model: iaf_psc_delta, count: 2500, params: *neuron}
  - connect: {source: exc, target: exc, in_degree: 1000, weight: 0.1, delay_ms: 1.5}
  - connect: {source: exc, target: inh, in_degree: 1000, weight: 0.1, delay_ms: 1.5}
  - connect: {source: inh, target: exc, in_degree: 250, weight: -0.5, delay_ms: 1.5}
  - connect: {source: inh, target: inh, in_degree: 250, weight: -0.5, delay_ms: 1.5}
  - run: {duration_ms: 1000}
