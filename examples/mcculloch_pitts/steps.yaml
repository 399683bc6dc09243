# Steps the McCulloch-Pitts network of nodes.csv and links.csv, in which a brief touch of cold feels
# hot and only a longer one feels cold. Every link takes one tick:
#
#   n(t + 1) = step(sum(w * n(t)) - threshold)
#
#   neurond run steps.yaml --import links.csv --node-table nodes.csv --model threshold --group skin
network: mcculloch_pitts
dt_ms: 1
commands:
  - pass:
      neurons: ["skin/heat,cold"]
      read: [skin/heat, skin/cold, skin/feels_hot, skin/feels_cold]
      rows: 12
      values: [
        0, 1,  0, 0,  0, 0,  0, 0,  0, 0,  # a brief touch of cold
        1, 0,  0, 0,  0, 0,                # heat
        0, 1,  0, 1,  0, 1,  0, 1,         # lasting cold
      ]
