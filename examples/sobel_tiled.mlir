// The horizontal Sobel gradient of an image, a strip of 16 rows at a time.
// The image is given flat, and is seen as rows through a view.
memref.global "private" constant @weights : memref<3x3xf32> =
    dense<[[-1.0, 0.0, 1.0], [-2.0, 0.0, 2.0], [-1.0, 0.0, 1.0]]>

func.func @sobel_tiled(%rows: index, %pixels: memref<4096xf32>, %gradient: memref<62x62xf32>) {
  %zero = arith.constant 0.0 : f32
  %weights = memref.get_global @weights : memref<3x3xf32>
  %image = memref.expand_shape %pixels [[0, 1]] output_shape [64, 64]
      : memref<4096xf32> into memref<64x64xf32>
  affine.for %strip = 0 to %rows step 16 {
    affine.for %y = affine_map<(s) -> (s)>(%strip)
        to min affine_map<(s)[n] -> (s + 16, n, 62)>(%strip)[%rows] {
      affine.for %x = 0 to 62 {
        %total = affine.for %dy = 0 to 3 iter_args(%above = %zero) -> f32 {
          %row = affine.for %dx = 0 to 3 iter_args(%sum = %above) -> f32 {
            %weight = affine.load %weights[%dy, %dx] : memref<3x3xf32>
            %pixel = affine.load %image[%y + %dy, %x + %dx] : memref<64x64xf32>
            %term = arith.mulf %weight, %pixel : f32
            %next = arith.addf %sum, %term : f32
            affine.yield %next : f32
          }
          affine.yield %row : f32
        }
        affine.store %total, %gradient[%y, %x] : memref<62x62xf32>
      }
    }
  }
  return
}
