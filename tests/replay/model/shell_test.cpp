#include "replay/model/formats/shell_script.hpp"
#include "replay/model/models.hpp"

namespace plait::replay::model {
namespace {

/// The words of the last command, with what is not known in angle brackets.
std::string last_command(const std::string& script,
                         const std::map<std::string, std::string>& given = {}) {
  const ShellScript read = read_shell_script(script, "run.sh", given);
  std::string line;
  for (const auto& [text, unknown] : read.commands.at(read.commands.size() - 1).words) {
    line += (line.empty() ? "" : " ") + text + (unknown.empty() ? "" : "<" + unknown + ">");
  }
  return line;
}

struct ShellCase {
  const char* name;
  const char* script;
  const char* command;
};

class Shell : public testing::TestWithParam<ShellCase> {};

TEST_P(Shell, GivesTheCommand) { EXPECT_EQ(last_command(GetParam().script), GetParam().command); }

// Where all is known, the command is the one that Bash runs.
INSTANTIATE_TEST_SUITE_P(
    Scripts, Shell,
    testing::ValuesIn(std::vector<ShellCase>{
        {"variables", "A=1; export B=2\nrun $A ${B} x${A}y", "run 1 2 x1y"},
        {"quotes", R"(A=1; run "$A" '$A' \$A "a"b)", "run 1 $A $A ab"},
        {"continued_lines", "A=\"\n --x 1 \\\n --y\n\"\nrun \\\n $A", "run --x 1 --y"},
        {"comments", "A=8 #每台\n# A=9\nrun $A a#b # c", "run 8 a#b"},
        {"value_at_the_time", "A=1; B=$A; A=2; run $B", "run 1"},
        {"defaults", "A=; B=2; run ${A:-1} ${B:-3} ${C:-$B} ${1:-4} ${A-5}", "run 1 2 2 4"},
        {"arithmetic", "A=8; B=3; run $((A*$B)) $(( (A + 1) / 2 - -1 )) $((A%B))", "run 24 5 2"},
        {"arrays", "A=(\n--x 1 # --no\n--y\n)\nA+=(--z)\nrun \"${A[@]}\"", "run --x 1 --y --z"},
        {"array_length", "H=('a' b c); run ${#H[@]}", "run 3"},
        {"appending", "A=--x; A+=' --y'; A=\"$A --z\"; run $A", "run --x --y --z"},
        {"redirections", "run --x 1 2>&1 > log <in --y &", "run --x 1 --y"},
        {"here_document", "A=1\ncat <<END\nA=2 it's\nEND\nrun $A", "run 1"},
        {"branches",
         "M=b\nif [ $M = a ]; then A=1\nelif [[ \"$M\" == b ]]; then A=2\nelse A=3; fi\nrun $A",
         "run 2"},
        {"nested_branches", "A=0; if [ 1 -gt 2 ]; then if true; then A=1; fi; fi; run $A", "run 0"},
        {"and_or", "A=1; B=1; [ $A -eq 2 ] && A=3; [ -z $B ] || B=4; cd x && C=5; run $A $B $C",
         "run 1 4 5"},
        {"ruled_out", "if true; then run a; else run b; fi", "run a"},
        {"echo", "run a; echo run b", "run a"},
        {"lost_backslash", "run --x 1\n  --y 2", "run --x 1 --y 2"},
        {"environment", "run $NODES", "run <$NODES>"},
        {"output", "N=$(wc -l < hosts); run $N `date`", "run <$(wc -l < hosts), in N> <`date`>"},
        {"division_by_zero", "run $((1/0))", "run <$((1/0))>"},
        {"unknown_condition", "A=1\nif [ -f x ]; then A=2; fi\nrun $A",
         "run <$A, which line 2 may set>"},
        {"flags_under_a_condition", "A=--x\n[ -f y ] && A=\"$A --y\"\nrun $A",
         "run --x <$A, which line 2 may set>"},
        {"loop", "for A in 1 2; do run $A; done", "run <$A, which line 1 may set>"},
        {"function", "A=1\nf() {\n A=2\n}\nB=3; run $A $B", "run <$A, which line 3 may set> 3"},
    }),
    [](const auto& test) { return test.param.name; });

TEST(ShellScript, GivenVariablesWinOverTheScripts) {
  EXPECT_EQ(last_command("A=1; B=$(x); run $A $B $((A+C))", {{"A", "2"}, {"B", "3"}, {"C", "4"}}),
            "run 2 3 6");
}

TEST(ShellScript, NamesTheLineOfAnOpenQuote) {
  EXPECT_THAT([] { last_command("A=1\nB=\"x\nrun"); }, is_refused_with("run.sh:2: the quote"));
}

TEST(ShellScript, RefusesExpansionsThatExplode) {
  std::string doubling = "A=x\n";
  std::string nesting = "run ";
  for (int line = 0; line < 64; ++line) {
    doubling += "A=$A$A\n";
    nesting += "${A:-";
  }
  EXPECT_THAT([&] { last_command(doubling); }, is_refused_with("limit of 4 MiB"));
  EXPECT_THAT([&] { last_command(nesting); }, is_refused_with("nest too deeply"));
}

}  // namespace
}  // namespace plait::replay::model
