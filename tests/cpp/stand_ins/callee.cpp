extern "C" int stand_in_answer() {
  return 1;
}
