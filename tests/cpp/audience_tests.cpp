#include <doctest/doctest.h>

#include "redirect/audience.h"

using uncuda::redirect::Audience;
using uncuda::redirect::View;

TEST_CASE("the most specific rule decides a module's view") {
  Audience audience(View::kCuda);
  audience.set("torch", View::kTruth);
  audience.set("torch.utils.data", View::kCuda);
  audience.set("logging", View::kCallers);

  CHECK(audience.view_of("torch") == View::kTruth);
  CHECK(audience.view_of("torch.utils.checkpoint") == View::kTruth);
  CHECK(audience.view_of("torch.utils.data.dataloader") == View::kCuda);
  CHECK(audience.view_of("logging.handlers") == View::kCallers);
}

TEST_CASE("a rule covers whole names only") {
  Audience audience(View::kCuda);
  audience.set("torch", View::kTruth);

  for (const char* name : {"torchmetrics", "my.torch", "", ".", "__main__"}) {
    CHECK(audience.view_of(name) == View::kCuda);
  }
}
