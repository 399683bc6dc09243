# An edge detector: two Sobel kernels slide over a 6 x 6 image, giving two 4 x 4 channels.
network: edges
commands:
  - spawn: {name: image, model: linear, count: 36}
  - spawn: {name: edges, model: linear, count: 32}
  - connect:
      source: image
      target: edges
      convolution: {input_shape: [6, 6], kernel_shape: [3, 3]}
      weight_from:
        list:
          values: [
            # brighter to the right
            -1, 0, 1,
            -2, 0, 2,
            -1, 0, 1,
            # brighter below
            -1, -2, -1,
             0,  0,  0,
             1,  2,  1,
          ]
  - pass:
      neurons: [image]
      values: [
        0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0,
        0, 0, 0, 1, 1, 1,
        0, 0, 0, 1, 1, 1,
        0, 0, 0, 1, 1, 1,
        0, 0, 0, 1, 1, 1,
      ]
  # The same again row by row, with the two channels side by side.
  - read: {neurons: ["edges[0:4]", "edges[16:20]"]}
  - read: {neurons: ["edges[4:8]", "edges[20:24]"]}
  - read: {neurons: ["edges[8:12]", "edges[24:28]"]}
  - read: {neurons: ["edges[12:16]", "edges[28:32]"]}
