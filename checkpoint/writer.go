package checkpoint

import (
	"errors"

	"go.etcd.io/bbolt"
)

const (
	// transactionBytes is the size past which a transaction is committed. bbolt holds a copy of all that is in one.
	transactionBytes = 4 << 20
	// bbolt keeps up to four keys in a leaf, whatever their size, and a later transaction would read and rewrite the
	// last leaf. So spacers empty keys follow a transaction's last part, and make up that leaf. Readers never ask for them.
	spacers = 4
)

// writer fills a new database in transactions of bounded size. After an error it does nothing.
type writer struct {
	db    *bbolt.DB
	tx    *bbolt.Tx // nil between transactions
	bytes int
	err   error
}

func (w *writer) put(bucket, key, value []byte) {
	if w.err == nil && w.tx == nil {
		w.tx, w.err = w.db.Begin(true)
	}
	if w.err != nil {
		return
	}
	b, err := w.tx.CreateBucketIfNotExists(bucket)
	if err == nil {
		b.FillPercent = 1 // keys are only ever added at the end
		err = b.Put(key, value)
	}
	if err != nil {
		w.err = errors.Join(err, w.tx.Rollback())
	}
	w.bytes += len(value)
}

// putPart must be called in the order of the indexes.
func (w *writer) putPart(index int, part []byte) {
	if len(part) == 0 {
		return
	}
	w.put(partsBucket, partKey(index), part)
	if w.bytes < transactionBytes {
		return
	}
	for i := range byte(spacers) {
		w.put(partsBucket, append(partKey(index), i), nil)
	}
	_ = w.commit() // the last commit returns the error
}

func (w *writer) commit() error {
	if w.err == nil && w.tx != nil {
		w.err = w.tx.Commit()
	}
	w.tx, w.bytes = nil, 0
	return w.err
}
