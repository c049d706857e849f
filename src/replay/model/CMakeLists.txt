plait_library(plait_model_cost
  SOURCES
    training.cpp cost/attention.cpp cost/block_builder.cpp cost/feed_forward.cpp cost/memory.cpp
    cost/pipeline_order.cpp cost/stages.cpp cost/vocabulary.cpp cost/work.cpp
  USES plait_step)

plait_library(plait_model_step
  SOURCES step/communicators.cpp step/training_step.cpp
  USES plait_model_cost)

plait_library(plait_model_search
  SOURCES search/estimate.cpp search/layouts.cpp search/search.cpp
  USES plait_model_cost)

plait_library(plait_model_shell
  SOURCES formats/shell_lexer.cpp formats/shell_script.cpp formats/shell_text.cpp
  USES plait_step)

plait_library(plait_model_formats
  SOURCES
    formats/description.cpp formats/flag_tables.cpp formats/flags.cpp formats/hugging_face.cpp
    formats/megatron_reader.cpp formats/megatron_writer.cpp formats/model_file.cpp
  USES plait_model_cost plait_model_shell)

plait_library(plait_model
  SOURCES read_model.cpp
  USES plait_model_formats plait_model_search plait_model_step)
