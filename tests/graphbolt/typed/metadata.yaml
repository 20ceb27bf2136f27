dataset_name: typed
feature_data:
- domain: node
  format: numpy
  name: feat
  path: feat0.npy
  type: paper
- domain: edge
  format: numpy
  name: note
  path: note0.npy
  type: author:writes:paper
graph:
  edges:
  - format: numpy
    path: p.npy
    type: paper:cites:paper
  - format: numpy
    path: a.npy
    type: author:writes:paper
  feature_data:
  - domain: node
    format: numpy
    name: age
    path: age0.npy
    type: paper
  - domain: node
    format: numpy
    name: age
    path: age1.npy
    type: author
  - domain: edge
    format: numpy
    name: weight
    path: weight0.npy
    type: paper:cites:paper
  - domain: edge
    format: numpy
    name: weight
    path: weight1.npy
    type: author:writes:paper
  nodes:
  - num: 5
    type: paper
  - num: 3
    type: author
tasks:
- name: link_prediction
  test_set:
  - data:
    - format: numpy
      name: seeds
      path: test_seeds.npy
    - format: numpy
      name: labels
      path: test_labels.npy
    type: paper:cites:paper
  train_set:
  - data:
    - format: numpy
      name: seeds
      path: train_seeds.npy
    type: author:writes:paper
  validation_set:
  - data:
    - format: numpy
      name: seeds
      path: valid_seeds.npy
    - format: numpy
      name: labels
      path: valid_labels.npy
    type: author:writes:paper
