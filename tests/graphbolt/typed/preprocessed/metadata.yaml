dataset_name: typed
feature_data:
- domain: node
  format: numpy
  name: feat
  path: preprocessed/feat0.npy
  type: paper
- domain: edge
  format: numpy
  name: note
  path: preprocessed/note0.npy
  type: author:writes:paper
graph_topology:
  path: preprocessed/fused_csc_sampling_graph.pt
  type: FusedCSCSamplingGraph
include_original_edge_id: true
tasks:
- name: link_prediction
  test_set:
  - data:
    - format: numpy
      name: seeds
      path: preprocessed/test_seeds.npy
    - format: numpy
      name: labels
      path: preprocessed/test_labels.npy
    type: paper:cites:paper
  train_set:
  - data:
    - format: numpy
      name: seeds
      path: preprocessed/train_seeds.npy
    type: author:writes:paper
  validation_set:
  - data:
    - format: numpy
      name: seeds
      path: preprocessed/valid_seeds.npy
    - format: numpy
      name: labels
      path: preprocessed/valid_labels.npy
    type: author:writes:paper
