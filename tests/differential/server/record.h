// What the server observes, as text that must be the same in every run with the same seed.
#pragma once

#include <csignal>
#include <functional>
#include <string>

namespace weft::differential {

// Each of these adds a line to the calling thread's notes. None changes errno.
void noteText(const std::string& what, const std::string& text);
void noteFact(const std::string& what, bool fact);
// For a call that returns -1 and sets errno if it fails.
void noteResult(const std::string& what, long result);
// For a call that returns an error's number, or zero.
void noteError(const std::string& what, int error);

// Returns the calling thread's notes, and clears them.
std::string takeNotes();
// Adds another thread's notes to those of the caller.
void addNotes(const std::string& notes);
// Writes the calling thread's notes to standard output, and clears them.
void printNotes();

// The numbers of the signals in a set.
std::string textOf(const sigset_t& signals);

// Returns once `condition` holds. If that takes so long that the server must be stuck, it prints
// the notes and `what`, and ends the process.
void await(const char* what, const std::function<bool()>& condition);

// Ends the process if something has failed that a scene needs and is not about.
void require(bool succeeded, const char* what);

}  // namespace weft::differential
