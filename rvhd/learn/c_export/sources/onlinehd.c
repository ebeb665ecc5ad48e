/* OnlineHD. The encoder's `project` gives the angles of BLOCK dimensions, and the sample's
 * hypervector, the query, is
 *
 *   query[i] = wave[(angles[i] + PHASE_STEP * i) >> 12]      i counts from the block's start
 *
 * Its class is the one whose vector is most like it. The query is made and compared a chunk at a
 * time, so that it is never all in memory.
 */
#define DIM $dim

#ifdef RVHD_XHD
#define CHUNK (BLOCK < 1024 ? 1024 : BLOCK) /* as bits, it is a multiple of 128 bytes */
#else
#define CHUNK BLOCK
#endif

static const FLASH int8_t wave[16] ALIGNED = $wave;
