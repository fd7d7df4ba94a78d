package stage

import "github.com/klauspost/compress/zstd"

// Seal compresses a manifest or an answer, and adds a checksum: not every
// worker verifies its inputs.
func Seal(data []byte) []byte {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(true)) // The options are valid.
	return encoder.EncodeAll(data, nil)
}

// Unseal undoes Seal.
func Unseal(sealed []byte) ([]byte, error) {
	const limit = 4 << 30
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(limit))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(sealed, nil)
}
