primitive Calendar
  fun is_leap(year: U32): Bool =>
    if (year % 100) == 0 then
      (year % 400) == 0
    else
      (year % 4) == 0
    end

  fun days_in(month: U8, year: U32): U8 ? =>
    match month
    | 2 if is_leap(year) => 29
    | 2 => 28
    | 4 | 6 | 9 | 11 => 30
    | let other: U8 if (other >= 1) and (other <= 12) => 31
    else
      error
    end
