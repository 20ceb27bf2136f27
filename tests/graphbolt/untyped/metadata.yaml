dataset_name: tiny/untyped
feature_data:
- domain: node
  format: torch
  name: feat
  path: feat.pt
- domain: edge
  format: numpy
  name: row
  path: row.npy
- domain: graph
  format: numpy
  name: whole
  path: whole.npy
graph:
  edges:
  - format: csv
    path: edges.csv
  feature_data:
  - domain: edge
    format: numpy
    name: weight
    path: weight.npy
  nodes:
  - num: 8
tasks:
- name: node_classification
  num_classes: 3
  test_set:
  - data:
    - format: numpy
      name: seeds
      path: test_seeds.npy
    - format: numpy
      name: labels
      path: test_labels.npy
    type: null
  train_set:
  - data:
    - format: numpy
      name: seed_nodes
      path: train_seed_nodes.npy
    - format: numpy
      name: labels
      path: train_labels.npy
    type: null
  validation_set:
  - data:
    - format: numpy
      name: seeds
      path: valid_seeds.npy
    - format: numpy
      name: labels
      path: valid_labels.npy
    type: null
- name: link
  test_set:
  - data:
    - format: numpy
      name: seeds
      path: l2_seeds.npy
    - format: numpy
      name: labels
      path: l2_labels.npy
    - format: numpy
      name: indexes
      path: l2_indexes.npy
    type: null
  train_set:
  - data:
    - format: numpy
      name: seeds
      path: l0_seeds.npy
    type: null
  validation_set:
  - data:
    - format: numpy
      name: node_pairs
      path: l1_node_pairs.npy
    - format: numpy
      name: negative_dsts
      path: l1_negative_dsts.npy
    type: null
