// The distinct nodes of a pass, as one bit for each node of the graph. passes.py gives every
// array's shape and the costs.

// How many marked nodes are lower than `node`.
HELPER i64 rank_of(const u64* marks, const i64* marks_before, i64 node) {
    return marks_before[node >> 6] + __popcll(marks[node >> 6] & ((1ULL << (node & 63)) - 1));
}

// One thread for each node.
KERNEL mark_nodes(i64 count, const NODE_T* nodes, i64 num_types, const i64* type_offsets,
                  u64* marks, u64* marked_by_type) {
    i64 i = thread_index();
    if (i >= count) return;
    i64 node = nodes[i];
    u64 bit = 1ULL << (node & 63);
    if (atomicOr(&marks[node >> 6], bit) & bit) return;
    atomicAdd(&marked_by_type[segment_of(type_offsets, num_types, node)], 1ULL);
}

// One thread for each word.
KERNEL count_marks(i64 count, const u64* marks, i64* counts) {
    i64 word = thread_index();
    if (word < count) counts[word + 1] = __popcll(marks[word]);
}

// One thread for each word.
KERNEL list_marked(i64 count, const u64* marks, const i64* marks_before, NODE_T* nodes) {
    i64 word = thread_index();
    if (word >= count) return;
    i64 place = marks_before[word];
    for (u64 bits = marks[word]; bits; bits &= bits - 1) {
        nodes[place++] = (NODE_T)(word * 64 + __popcll(~bits & (bits - 1)));
    }
}

// One thread for each node.
KERNEL flag_range(i64 count, const NODE_T* nodes, i64 low, i64 high, i64* flags) {
    i64 i = thread_index();
    if (i < count) flags[i + 1] = low <= nodes[i] && nodes[i] < high;
}

// One thread for each node.
KERNEL locate_rows(i64 count, const NODE_T* nodes, const i64* flags_before, const u64* marks,
                   const i64* marks_before, i64 low, i64* places, i64* rows) {
    i64 i = thread_index();
    if (i >= count || flags_before[i + 1] == flags_before[i]) return;
    places[flags_before[i]] = i;
    rows[flags_before[i]] =
        rank_of(marks, marks_before, nodes[i]) - rank_of(marks, marks_before, low);
}
