package batch

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

const progressTick = 100 * time.Millisecond

// Progress draws on a terminal how far files have been read. Errors in drawing are no reason to stop a run, and are dropped.
type Progress struct {
	files []*File

	mu               sync.Mutex
	bar              *progressbar.ProgressBar
	visible, stopped bool
}

// ShowProgress draws a bar until Stop. If some file is a pipe, it shows only the bytes so far.
func ShowProgress(terminal io.Writer, files []*File) *Progress {
	var total int64
	for _, f := range files {
		if f.IsPipe() {
			total = -1
			break
		}
		total += f.size
	}
	p := &Progress{files: files}
	p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(terminal), progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(), progressbar.OptionSetWidth(20), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0))
	time.AfterFunc(progressTick, p.draw)
	return p
}

// draw draws the bar, and schedules the next drawing.
func (p *Progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	var read int64
	for _, f := range p.files {
		read += f.read.Load()
	}
	_ = p.bar.Set64(read)
	p.visible = true
	time.AfterFunc(progressTick, p.draw)
}

func (p *Progress) clear() {
	if p.visible {
		_ = p.bar.Clear()
		p.visible = false
	}
}

// Stop takes the bar off the terminal.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.clear()
}

// Above returns a writer for the same terminal that moves the bar out of its way.
func (p *Progress) Above(w io.Writer) io.Writer { return aboveBar{p, w} }

type aboveBar struct {
	progress *Progress
	terminal io.Writer
}

func (a aboveBar) Write(text []byte) (int, error) {
	a.progress.mu.Lock()
	defer a.progress.mu.Unlock()
	a.progress.clear()
	return a.terminal.Write(text)
}
