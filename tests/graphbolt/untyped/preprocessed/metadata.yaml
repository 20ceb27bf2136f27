dataset_name: tiny/untyped
feature_data:
- domain: node
  format: numpy
  name: feat
  path: preprocessed/feat.npy
- domain: edge
  format: numpy
  name: row
  path: preprocessed/row.npy
- domain: graph
  format: numpy
  name: whole
  path: preprocessed/whole.npy
graph_topology:
  path: preprocessed/fused_csc_sampling_graph.pt
  type: FusedCSCSamplingGraph
include_original_edge_id: false
tasks:
- name: node_classification
  num_classes: 3
  test_set:
  - data:
    - format: numpy
      name: seeds
      path: preprocessed/test_seeds.npy
    - format: numpy
      name: labels
      path: preprocessed/test_labels.npy
    type: null
  train_set:
  - data:
    - format: numpy
      name: seed_nodes
      path: preprocessed/train_seed_nodes.npy
    - format: numpy
      name: labels
      path: preprocessed/train_labels.npy
    type: null
  validation_set:
  - data:
    - format: numpy
      name: seeds
      path: preprocessed/valid_seeds.npy
    - format: numpy
      name: labels
      path: preprocessed/valid_labels.npy
    type: null
- name: link
  test_set:
  - data:
    - format: numpy
      name: seeds
      path: preprocessed/l2_seeds.npy
    - format: numpy
      name: labels
      path: preprocessed/l2_labels.npy
    - format: numpy
      name: indexes
      path: preprocessed/l2_indexes.npy
    type: null
  train_set:
  - data:
    - format: numpy
      name: seeds
      path: preprocessed/l0_seeds.npy
    type: null
  validation_set:
  - data:
    - format: numpy
      name: node_pairs
      path: preprocessed/l1_node_pairs.npy
    - format: numpy
      name: negative_dsts
      path: preprocessed/l1_negative_dsts.npy
    type: null
