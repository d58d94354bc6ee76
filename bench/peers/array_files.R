# Reads a peer script's inputs and writes its outputs. subprocess_peer.py describes the format.
directory <- tail(commandArgs(trailingOnly = TRUE), 1)

read_input <- function(name) {
  path <- file.path(directory, "inputs", name)
  values <- readBin(path, "double", n = file.size(path) / 8)
  shape <- values[1 + seq_len(values[1])]
  elements <- values[-seq_len(1 + length(shape))]
  if (length(shape) == 2) matrix(elements, nrow = shape[1], byrow = TRUE) else elements
}

write_output <- function(name, value) {
  header <- c(length(dim(value)), dim(value))
  writeBin(as.double(c(header, t(value))), file.path(directory, "outputs", name))
}
