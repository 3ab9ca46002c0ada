package proxy

import (
	"io"
	"sync"
)

const (
	pieceSize      = 32 << 10
	smallPieceSize = 4 << 10
)

var (
	pieces      = sync.Pool{New: func() any { return new([pieceSize]byte) }}
	smallPieces = sync.Pool{New: func() any { return new([smallPieceSize]byte) }}
)

// relay is io.Copy that holds a large buffer only while bytes come quickly, so
// that thousands of quiet streams cost little.
func relay(dst io.Writer, src io.Reader) (written int64, err error) {
	small, _ := smallPieces.Get().(*[smallPieceSize]byte)
	defer smallPieces.Put(small)
	// move copies one piece, and reports whether more is likely to be waiting.
	move := func(piece []byte) bool {
		var n int
		if n, err = src.Read(piece); n > 0 {
			if _, writeErr := dst.Write(piece[:n]); writeErr != nil {
				err = writeErr
			}
		}
		written += int64(n)
		return err == nil && n >= smallPieceSize
	}
	for err == nil {
		if move(small[:]) {
			large, _ := pieces.Get().(*[pieceSize]byte)
			for quick := true; quick; {
				quick = move(large[:])
			}
			pieces.Put(large)
		}
	}
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a body that broke off.
		err = nil
	}
	return written, err
}
