extern "C" int stand_in_answer();

extern "C" int CALLER() {
  return stand_in_answer();
}
