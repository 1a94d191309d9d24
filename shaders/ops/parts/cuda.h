// Metal's language is C++. With these, what naga writes for it is CUDA too.
#define kernel __forceinline__
#define device
#define thread
#define constant const

namespace metal {
typedef unsigned int uint;
typedef ::uint3 uint3;
inline uint min(uint a, uint b) { return a < b ? a : b; }
inline uint max(uint a, uint b) { return a > b ? a : b; }
inline float max(float a, float b) { return fmaxf(a, b); }
inline float exp(float x) { return expf(x); }
inline float sqrt(float x) { return sqrtf(x); }
}
