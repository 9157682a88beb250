package nanos

import "testing"

func TestAddStopsShortOfNever(t *testing.T) {
	for _, c := range [][3]int64{{-5, 7, 2}, {-5, Never, Never - 5}, {0, Never, Never - 1}, {Never - 1, 9, Never - 1}, {Never, 0, Never}, {Never, 9, Never}} {
		if got := Add(c[0], c[1]); got != c[2] {
			t.Errorf("Add(%d, %d) = %d, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestDeadlineIsNeverOnlyWithoutALimit(t *testing.T) {
	for _, c := range [][3]int64{{-5, 7, 2}, {-5, Never, Never}, {9, Never - 1, Never - 1}} {
		if got := Deadline(c[0], c[1]); got != c[2] {
			t.Errorf("Deadline(%d, %d) = %d, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestSubStopsAtDawn(t *testing.T) {
	for _, c := range [][3]int64{{5, 7, -2}, {5, 0, 5}, {5, Never, Dawn}, {Dawn + 2, 1, Dawn + 1}, {Dawn + 2, 3, Dawn}, {Dawn, 1, Dawn}} {
		if got := Sub(c[0], c[1]); got != c[2] {
			t.Errorf("Sub(%d, %d) = %d, want %d", c[0], c[1], got, c[2])
		}
	}
}
