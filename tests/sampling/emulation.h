// Lets g++ build the CUDA kernels, and runs their threads one after another.

#include <cstddef>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline

struct Index { unsigned x; };
static thread_local Index blockIdx, blockDim, threadIdx;

typedef unsigned long long Word;

inline Word __umul64hi(Word left, Word right) { return (unsigned __int128)left * right >> 64; }
inline int __popcll(Word bits) { return __builtin_popcountll(bits); }

inline Word atomicAdd(Word* at, Word value) { return std::exchange(*at, *at + value); }
inline Word atomicOr(Word* at, Word value) { return std::exchange(*at, *at | value); }
inline Word atomicMax(Word* at, Word value) { return std::exchange(*at, *at > value ? *at : value); }
inline Word atomicCAS(Word* at, Word expected, Word value) {
    return std::exchange(*at, *at == expected ? value : *at);
}

template <class... Parameters, std::size_t... N>
void call(void (*kernel)(Parameters...), const Word* arguments, std::index_sequence<N...>) {
    kernel((Parameters)arguments[N]...);
}

// A GPU promises no order, so the threads run in a scrambled one: the stride is a large prime.
template <class... Parameters>
void run_grid(void (*kernel)(Parameters...), Word blocks, Word threads, const Word* arguments) {
    blockDim.x = threads;
    for (Word turn = 1; turn <= blocks * threads; ++turn) {
        Word thread = turn * 2654435761ULL % (blocks * threads);
        blockIdx.x = thread / threads;
        threadIdx.x = thread % threads;
        call(kernel, arguments, std::index_sequence_for<Parameters...>());
    }
}

#define EMULATE(kernel)                                                                   \
    extern "C" void emulate_##kernel(Word blocks, Word threads, const Word* arguments) { \
        run_grid(kernel, blocks, threads, arguments);                                     \
    }
