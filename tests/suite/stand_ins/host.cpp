// Stands in for CUDA around one kernel, which follows this text. It serves launches from its standard input.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
struct uint3 {
    unsigned x, y, z;
};
static uint3 blockIdx, threadIdx;

template <class Parameters, class... Buffers, size_t... Index>
int serve(void (*launched)(Parameters, Buffers...), std::index_sequence<Index...>) {
    struct {
        unsigned groups, group, first_output, buffers, words[24];
    } launch;
    while (fread(&launch, sizeof launch, 1, stdin) == 1 && launch.buffers == sizeof...(Buffers)) {
        std::vector<std::vector<float>> buffers;
        for (unsigned length; buffers.size() < launch.buffers && fread(&length, 4, 1, stdin) == 1;) {
            fread(buffers.emplace_back(length).data(), 4, length, stdin);
        }
        Parameters parameters;
        static_assert(sizeof parameters <= sizeof launch.words);
        memcpy(&parameters, launch.words, sizeof parameters);
        // Backwards, where an adapter goes forwards, so that a result that hangs on the order is seen.
        for (blockIdx.x = launch.groups; blockIdx.x-- > 0;) {
            for (threadIdx.x = launch.group; threadIdx.x-- > 0;) {
                launched(parameters, buffers[Index].data()...);
            }
        }
        for (unsigned output = launch.first_output; output < launch.buffers; output++) {
            fwrite(buffers[output].data(), 4, buffers[output].size(), stdout);
        }
        fflush(stdout);
    }
    return 0;
}

template <class Parameters, class... Buffers>
int serve(void (*launched)(Parameters, Buffers...)) {
    return serve(launched, std::index_sequence_for<Buffers...>());
}
