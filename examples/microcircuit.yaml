# The full-scale cortical microcircuit of Potjans and Diesmann 2014 (Cereb Cortex 24:785):
# 77,169 neurons and 298,880,970 synapses, each with its own weight and delay.
network: microcircuit
dt_ms: 0.1
seed: 1
commands:
  # Each population is driven at 8 Hz times its number of external inputs.
  # 87.8085 pA makes a postsynaptic potential of 0.15 mV.
  - spawn:
      name: L23E
      model: iaf_psc_exp
      count: 20683
      params: &neuron
        C_m: 250
        tau_m: 10
        tau_syn_ex: 0.5
        tau_syn_in: 0.5
        E_L: -65
        V_th: -50
        V_reset: -65
        t_ref: 2
        poisson_weight: 87.8085
        poisson_rate: 12800
      vary: {V_m: {normal: {mean: -68.28, std: 5.36}}}
  - spawn:
      name: L23I
      model: iaf_psc_exp
      count: 5834
      params: {<<: *neuron, poisson_rate: 12000}
      vary: {V_m: {normal: {mean: -63.16, std: 4.57}}}
  - spawn:
      name: L4E
      model: iaf_psc_exp
      count: 21915
      params: {<<: *neuron, poisson_rate: 16800}
      vary: {V_m: {normal: {mean: -63.33, std: 4.74}}}
  - spawn:
      name: L4I
      model: iaf_psc_exp
      count: 5479
      params: {<<: *neuron, poisson_rate: 15200}
      vary: {V_m: {normal: {mean: -63.45, std: 4.94}}}
  - spawn:
      name: L5E
      model: iaf_psc_exp
      count: 4850
      params: {<<: *neuron, poisson_rate: 16000}
      vary: {V_m: {normal: {mean: -63.11, std: 4.94}}}
  - spawn:
      name: L5I
      model: iaf_psc_exp
      count: 1065
      params: {<<: *neuron, poisson_rate: 15200}
      vary: {V_m: {normal: {mean: -61.66, std: 4.55}}}
  - spawn:
      name: L6E
      model: iaf_psc_exp
      count: 14395
      params: {<<: *neuron, poisson_rate: 23200}
      vary: {V_m: {normal: {mean: -66.72, std: 5.46}}}
  - spawn:
      name: L6I
      model: iaf_psc_exp
      count: 2948
      params: {<<: *neuron, poisson_rate: 16800}
      vary: {V_m: {normal: {mean: -61.43, std: 4.48}}}

  # A total is ln(1 - p) / ln(1 - 1 / pairs), for the published probability p of a connection.
  - connect: &excitatory
      source: L23E
      target: L23E
      total: 45499806
      weight_from: {normal: {mean: 87.8085, std: 8.78085, min: 0}}
      delay_ms_from: {normal: {mean: 1.5, std: 0.75, min: 0.05}}
  - connect: &inhibitory
      source: L23I
      target: L23E
      total: 22323577
      weight_from: {normal: {mean: -351.234, std: 35.1234, max: 0}}
      delay_ms_from: {normal: {mean: 0.75, std: 0.375, min: 0.05}}
  - connect:  # twice the usual weight
      <<: *excitatory
      source: L4E
      target: L23E
      total: 20253647
      weight_from: {normal: {mean: 175.617, std: 17.5617, min: 0}}
  - connect: {<<: *inhibitory, source: L4I, target: L23E, total: 9670918}
  - connect: {<<: *excitatory, source: L5E, target: L23E, total: 3293578}
  - connect: {<<: *excitatory, source: L6E, target: L23E, total: 2271404}
  - connect: {<<: *excitatory, source: L23E, target: L23I, total: 17443694}
  - connect: {<<: *inhibitory, source: L23I, target: L23I, total: 5018763}
  - connect: {<<: *excitatory, source: L4E, target: L23I, total: 4105338}
  - connect: {<<: *inhibitory, source: L4I, target: L23I, total: 1690074}
  - connect: {<<: *excitatory, source: L5E, target: L23I, total: 2221213}
  - connect: {<<: *excitatory, source: L6E, target: L23I, total: 353461}
  - connect: {<<: *excitatory, source: L23E, target: L4E, total: 3503670}
  - connect: {<<: *inhibitory, source: L23I, target: L4E, total: 756562}
  - connect: {<<: *excitatory, source: L4E, target: L4E, total: 24482849}
  - connect: {<<: *inhibitory, source: L4I, target: L4E, total: 17413576}
  - connect: {<<: *excitatory, source: L5E, target: L4E, total: 714524}
  - connect: {<<: *inhibitory, source: L5I, target: L4E, total: 7003}
  - connect: {<<: *excitatory, source: L6E, target: L4E, total: 14624432}
  - connect: {<<: *excitatory, source: L23E, target: L4I, total: 8114254}
  - connect: {<<: *inhibitory, source: L23I, target: L4I, total: 92832}
  - connect: {<<: *excitatory, source: L4E, target: L4I, total: 9933538}
  - connect: {<<: *inhibitory, source: L4I, target: L4I, total: 5223272}
  - connect: {<<: *excitatory, source: L5E, target: L4I, total: 87836}
  - connect: {<<: *excitatory, source: L6E, target: L4I, total: 8810905}
  - connect: {<<: *excitatory, source: L23E, target: L5E, total: 10613575}
  - connect: {<<: *inhibitory, source: L23I, target: L5E, total: 1817058}
  - connect: {<<: *excitatory, source: L4E, target: L5E, total: 5507804}
  - connect: {<<: *inhibitory, source: L4I, target: L5E, total: 151900}
  - connect: {<<: *excitatory, source: L5E, target: L5E, total: 2040738}
  - connect: {<<: *inhibitory, source: L5I, target: L5E, total: 2407889}
  - connect: {<<: *excitatory, source: L6E, target: L5E, total: 1438969}
  - connect: {<<: *excitatory, source: L23E, target: L5I, total: 1241436}
  - connect: {<<: *inhibitory, source: L23I, target: L5I, total: 169424}
  - connect: {<<: *excitatory, source: L4E, target: L5I, total: 607667}
  - connect: {<<: *inhibitory, source: L4I, target: L5I, total: 12851}
  - connect: {<<: *excitatory, source: L5E, target: L5I, total: 319602}
  - connect: {<<: *inhibitory, source: L5I, target: L5I, total: 430444}
  - connect: {<<: *excitatory, source: L6E, target: L5I, total: 132414}
  - connect: {<<: *excitatory, source: L23E, target: L6E, total: 4681225}
  - connect: {<<: *inhibitory, source: L23I, target: L6E, total: 556108}
  - connect: {<<: *excitatory, source: L4E, target: L6E, total: 6727570}
  - connect: {<<: *inhibitory, source: L4I, target: L6E, total: 1320234}
  - connect: {<<: *excitatory, source: L5E, target: L6E, total: 4112225}
  - connect: {<<: *inhibitory, source: L5I, target: L6E, total: 305029}
  - connect: {<<: *excitatory, source: L6E, target: L6E, total: 8372649}
  - connect: {<<: *inhibitory, source: L6I, target: L6E, total: 10827677}
  - connect: {<<: *excitatory, source: L23E, target: L6I, total: 2260836}
  - connect: {<<: *inhibitory, source: L23I, target: L6I, total: 17207}
  - connect: {<<: *excitatory, source: L4E, target: L6I, total: 220033}
  - connect: {<<: *inhibitory, source: L4I, target: L6I, total: 8078}
  - connect: {<<: *excitatory, source: L5E, target: L6I, total: 401638}
  - connect: {<<: *inhibitory, source: L5I, target: L6I, total: 25218}
  - connect: {<<: *excitatory, source: L6E, target: L6I, total: 2888426}
  - connect: {<<: *inhibitory, source: L6I, target: L6I, total: 1354320}

  - run: {duration_ms: 1000}
