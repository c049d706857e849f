plait_test(plait_verify_test
  SOURCES mutation_test.cpp race_checker_test.cpp reference_test.cpp rules_test.cpp
    specimens.cpp verifier_test.cpp
  USES plait_verify
  LABELS quick)
