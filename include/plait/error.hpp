// Every exception that Plait throws. Each message names its cause and stands alone.
#pragma once

#include <stdexcept>

namespace plait {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file or an argument is wrong. Nothing has run.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The request is well formed, but this algorithm or product cannot serve it. Nothing has run.
class Unsupported : public InputError {
 public:
  using InputError::InputError;
};

/// A schedule breaks a rule of the hardware: a bug in its algorithm.
class RuleViolation : public Error {
 public:
  using Error::Error;
};

/// A simulated job could not finish, because of a deadlock or a fault. Its outputs are undefined.
class JobFailure : public Error {
 public:
  using Error::Error;
};

}  // namespace plait
